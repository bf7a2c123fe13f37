import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { packagePath } from '../../src/base/package-files.js';

/** The folder is a format's number, or a release. No file there is ever edited. */
export const storedPath = (name: string, folder: number | string = 1) =>
  packagePath('test/interfaces/fixtures', typeof folder === 'number' ? `format-${folder}` : folder, name);

export const stored = (name: string, folder?: number | string) => readFileSync(storedPath(name, folder), 'utf8');

export const storedJson = <T>(name: string, folder?: number | string) => JSON.parse(stored(name, folder)) as T;

export const storedObjects = <T>(name: string, folder?: number | string) =>
  parseAllDocuments(stored(name, folder)).map((document) => document.toJS() as T);

/** By their names in SSM. */
export const PARAMETERS = storedJson<Record<string, { format: number; settings?: object }>>('ssm.json');

/** Only a linked cluster has this record. */
const LINKS = storedJson<typeof PARAMETERS>('ssm-links.json');

export const storedRecord = (kind: string) =>
  Object.entries({ ...PARAMETERS, ...LINKS }).find(([name]) => name.includes(`/${kind}`))!;
