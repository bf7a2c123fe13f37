import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

let root: string | undefined;

// This file is in src/base/ in a checkout and somewhere in dist/ once bundled.
function findRoot(): string {
  for (let folder = dirname(fileURLToPath(import.meta.url)); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, 'package.json'))) return folder;
  }
  throw new Error('kube-up cannot find its own package.json');
}

/** The path of a file that ships in the package, such as `packagePath('dist', 'cli.js')`. */
export function packagePath(...parts: string[]): string {
  root ??= findRoot();
  return join(root, ...parts);
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string }).version;
}

/** Reads a file of templates/. */
export function readTemplate(name: string): string {
  return readFileSync(packagePath('templates', name), 'utf8');
}
