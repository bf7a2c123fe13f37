import { createHash } from 'node:crypto';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { UsageError } from '../../src/base/errors.js';
import type { Question } from '../../src/base/progress.js';
import { runningRecord } from '../../src/local/clouds.js';
import { findCloud, listClouds, loadImage, prepare, removeCloud, shell, startCloud } from '../../src/local/index.js';
import { followersOf, isAlive } from '../../src/local/processes.js';
import { findProgram } from '../../src/local/programs.js';
import { buildOnce, cacheEntry, isBuilt } from '../../src/local/setup/cache.js';
import { downloadProgram } from '../../src/local/setup/conda.js';
import { motoProgram } from '../../src/local/setup/prepare.js';
import { listenOn } from '../support/mirror.js';
import { temporaryFile, temporaryFolder } from '../support/temporary.js';

async function emptyHome() {
  const home = await temporaryFolder();
  const questions: Question[] = [];
  const confirm = async (question: Question) => (questions.push(question), false);
  return { home, questions, context: { env: { KUBE_UP_HOME: home, PATH: '' }, progress: () => {}, confirm } };
}

test('prepare lists what it would install, and changes nothing when refused', async () => {
  const { home, questions, context } = await emptyHome();
  await expect(prepare(context, { machines: false })).rejects.toThrow('Nothing was installed');
  expect(questions[0]?.lines).toEqual([
    expect.stringContaining('Download micromamba'),
    expect.stringMatching(/conda-forge.*moto=/),
  ]);
  expect(readdirSync(home)).toEqual([]);
});

describe('the cache', () => {
  test('builds once for callers that come together, and afresh after a failure', async () => {
    const entry = cacheEntry(await temporaryFolder(), 'thing', ['a']);
    const fail = async () => {
      await mkdir(join(entry, 'half'), { recursive: true });
      throw new Error('no network');
    };
    await expect(buildOnce(entry, fail)).rejects.toThrow('no network');
    expect(isBuilt(entry)).toBe(false);
    // A second build would fail, since the folder is there.
    await Promise.all([1, 2, 3].map(() => buildOnce(entry, () => mkdir(entry))));
    expect(isBuilt(entry)).toBe(true);
    expect(readdirSync(entry)).toEqual([]);
  });
});

describe('a downloaded program', () => {
  const sum = createHash('sha256').update('program').digest('hex');

  async function download(files: Record<string, string>) {
    const server = await listenOn('127.0.0.1', ({ url = '' }, response) =>
      response.writeHead(files[url] ? 200 : 404).end(files[url]),
    );
    onTestFinished(server.close);
    const path = join(await temporaryFolder(), 'tool');
    return { path, result: downloadProgram(`${server.url}/tool`, path) };
  }

  test('is saved ready to run', async () => {
    const { path, result } = await download({ '/tool': 'program', '/tool.sha256': `${sum}\n` });
    await result;
    expect(await readFile(path, 'utf8')).toBe('program');
    expect(statSync(path).mode & 0o100).not.toBe(0);
  });

  test.each<{ files: Record<string, string>; says: string }>([
    { files: { '/tool': 'changed', '/tool.sha256': sum }, says: 'does not match' },
    { files: { '/tool': 'program' }, says: 'answered 404' },
  ])('is not saved when it $says', async ({ files, says }) => {
    const { path, result } = await download(files);
    await expect(result).rejects.toThrow(says);
    expect(existsSync(path)).toBe(false);
  });
});

describe('the emulator alone', () => {
  const name = `alone-${process.pid}`;

  /** A home whose cache holds `program` as its moto. */
  async function homeWith(program: string) {
    const { home, context } = await emptyHome();
    const moto = motoProgram(join(home, 'cache'));
    await buildOnce(dirname(dirname(moto)), async () => {
      await mkdir(dirname(moto), { recursive: true });
      await symlink(program, moto);
    });
    onTestFinished(async () => void (await removeCloud(name, context)));
    return { home, context };
  }

  test('starts, is found, and leaves nothing', async () => {
    const { home, context } = await homeWith(findProgram('moto_server', process.env.PATH)!);
    const cloud = await startCloud(name, context, { machines: false, region: 'eu-west-1' });
    expect(await (await fetch(`${cloud.endpoint}/_kube-up/health`)).json()).toEqual({ machines: false, format: 2 });
    expect(await findCloud(name, context.env)).toEqual({ ...cloud, region: 'eu-west-1' });
    expect(await listClouds(context.env)).toContainEqual({
      name,
      running: true,
      machines: false,
      endpoint: cloud.endpoint,
    });
    await expect(startCloud(name, context, { upstream: 'http://127.0.0.1:1' })).rejects.toThrow('cannot change');
    await expect(shell(name, 'i-1', [], context)).rejects.toThrow('has no machines');

    const daemon = (await runningRecord(name, context.env))!.daemon!;
    const processes = [daemon, ...followersOf(daemon)];
    expect(processes).toHaveLength(3);
    expect(await removeCloud(name, context)).toBe(true);
    expect(processes.filter(isAlive)).toEqual([]);
    expect(readdirSync(join(home, 'local'))).toEqual([]);
    expect(await removeCloud(name, context)).toBe(false);
  });

  test('says why it could not start', async () => {
    const { context } = await homeWith(await temporaryFile('', 'moto_server'));
    await expect(startCloud(name, context, { machines: false })).rejects.toMatchObject({
      message: 'The local cloud stopped while starting.',
      output: expect.stringContaining('The EC2 emulator stopped'),
    });
  });

  test('is removed even if a power cut emptied its record', async () => {
    const { home, context } = await emptyHome();
    await mkdir(join(home, 'local', name), { recursive: true });
    await writeFile(join(home, 'local', name, 'cloud.json'), '');
    expect(await removeCloud(name, context)).toBe(true);
    expect(readdirSync(join(home, 'local'))).toEqual([]);
  });
});

test('a name that leads out of the folder is refused', async () => {
  await expect(removeCloud('..', (await emptyHome()).context)).rejects.toThrow(UsageError);
});

test.each([
  { file: async () => '/nonexistent/image.tar', says: 'There is no file' },
  { file: temporaryFolder, says: 'There is no file' },
  { file: () => temporaryFile('FROM node\n'), says: 'not a whole archive' },
  { file: () => temporaryFile(''), says: 'not a whole archive' },
])('loading what is no image says "$says"', async ({ file, says }) => {
  await expect(loadImage('any', await file(), (await emptyHome()).context)).rejects.toThrow(says);
});
