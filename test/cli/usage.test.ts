import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createServer, type AddressInfo } from 'node:net';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../src/base/package-files.js';
import { CLI, newUser } from '../support/cli.js';

test.each([
  ['stauts', 'Did you mean status?'],
  ['up --minoins 3', 'Did you mean --minions?'],
  ['--minions lots', '--minions: expected a whole number from 0 to 998; got "lots".'],
  ['up --local --yes --pod-cidr 10.0.0.0/13', 'must not overlap podCidr'],
  ['grow 2 --to 4', 'Give only one of'],
  ['shrink --deadline soon', '--deadline: expected a duration'],
  ['apply -f absent.yaml', 'Cannot read absent.yaml: there is no such file.'],
])('`%s` exits 2 with the cause, and no stack', async (words, message) => {
  const { exitCode, stdout, stderr } = await (await newUser()).run(words);
  expect({ exitCode, stdout }).toEqual({ exitCode: 2, stdout: '' });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test('with no credentials and no --local, it names both ways forward', async () => {
  const { exitCode, stderr } = await (await newUser()).run('');
  expect(exitCode).not.toBe(0);
  expect(stderr).toContain('AWS_ACCESS_KEY_ID');
  expect(stderr).toContain('--local');
});

test('a local dry run shows the plan, and a run with no terminal stops at it', async () => {
  const user = await newUser({ KUBE_UP_LOCAL: 'true', KUBE_UP_NAME: `never-${process.pid}` });
  expect((await user.run('up --dry-run --minions 3')).stdout).toContain('3 minions');
  expect(await user.run('up')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('Add --yes') });
  expect(await user.run('down --yes')).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('Found nothing') });
});

test('validate checks each kind of file offline', async () => {
  const user = await newUser();
  await user.save('prod.env', 'KUBE_UP_MINIONS=3\n');
  await user.save('prod.yaml', 'minions: 3\ntags: { kind: game }\n');
  await user.save('good.yaml', '# ours\napiVersion: v1\nkind: Namespace\nmetadata: { name: games }\n');
  await user.save('bad.yaml', 'apiVersion: agones.dev/v1\nkind: Fleet\nmetadata: { name: a }\nspec:\n  replicas: -1\n');
  expect((await user.run('validate prod.env prod.yaml good.yaml')).stdout.split('\n')).toEqual([
    'prod.env: settings: valid',
    'prod.yaml: settings: valid',
    'good.yaml:2: Namespace games: valid',
  ]);
  expect(await user.run('validate bad.yaml')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('bad.yaml:5: spec.replicas must be at least 0'),
  });
});

test.each([
  { doing: 'reads a long file', input: `---\napiVersion: v1\nx: [${'1,'.repeat(100_000)}]\n`.repeat(4), ends: true },
  { doing: 'waits for stdin', input: '#'.repeat(2 ** 20), ends: false },
])('validate hears Ctrl-C while it $doing', async ({ input, ends }) => {
  const { env, home } = await newUser();
  // The first file's warning says that the second is being parsed.
  await writeFile(join(home, 'first.yaml'), 'apiVersion: v1\non: 1');
  const running = execa(process.execPath, [CLI, 'validate', 'first.yaml', '-'], {
    env,
    cwd: home,
    extendEnv: false,
    reject: false,
  });
  onTestFinished(() => void running.kill('SIGKILL'));
  await new Promise((taken) => running.stdin.write(input, taken));
  if (ends) {
    running.stdin.end();
    await once(running.stderr, 'data');
    if (process.platform === 'linux') {
      // A signal that lands inside that very write would cost the message, so it must first have computed further.
      const ticks = async () =>
        Number((await readFile(`/proc/${running.pid}/task/${running.pid}/stat`, 'utf8')).split(' ')[13]);
      await expect.poll(ticks, { interval: 5 }).toBeGreaterThan((await ticks()) + 1);
    }
  }
  running.kill('SIGINT');
  expect(await running).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('Error: Interrupted.') });
});

test.each([
  { fault: 'a full disk', script: '"$@" > /dev/full', cause: 'no space left' },
  { fault: 'a disk that takes a part', script: 'ulimit -f 1; "$@" > schema.json', cause: 'file too large' },
])('output to $fault is a failure', async ({ script, cause }) => {
  const { env, home } = await newUser();
  const words = ['-c', script, 'sh', process.execPath, CLI, 'settings', '--schema'];
  expect(await execa('sh', words, { env, cwd: home, extendEnv: false, reject: false })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(`^Error: Cannot write the output: .*${cause}.*\n.*Free some disk space`),
  });
});

test('a home that cannot be written is named, with the way to move it', async () => {
  const user = await newUser();
  await user.save('file', '');
  expect(await user.run('up --local --no-machines --yes', { KUBE_UP_HOME: join(user.home, 'file') })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/Error: Cannot use .*file.*: not a directory\.\n.*KUBE_UP_HOME/),
  });
});

test('settings gives the local values when AWS does not answer', async () => {
  const silent = createServer((socket) => socket.resume());
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void silent.close());
  const user = await newUser({ AWS_ACCESS_KEY_ID: 'testing', AWS_SECRET_ACCESS_KEY: 'testing' });
  const endpoint = `http://127.0.0.1:${(silent.address() as AddressInfo).port}`;
  expect(await user.run(`settings --minions 7 --region eu-west-1 --endpoint ${endpoint}`)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/minions +--minions +7/),
    stderr: expect.stringMatching(/stored settings are left out.*did not answer within 3s/),
  });
});

test('settings --schema describes kube-up.yaml', async () => {
  const schema = JSON.parse((await (await newUser()).run('settings --schema')).stdout);
  expect(schema).toMatchObject({
    additionalProperties: false,
    properties: {
      minions: { type: 'integer', maximum: 998, description: 'how many minions' },
      groups: { items: { required: ['name'], properties: { spot: { type: 'boolean' } } } },
    },
  });
  expect(schema.required).toBeUndefined();
});

test('send prints the answer, or says that none came', async () => {
  const game = createSocket('udp4').on('message', (text, { port, address }) => {
    if (String(text) !== 'ignore') game.send(`got ${String(text)}\n`, port, address);
  });
  await once(game.bind(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void game.close());
  const [user, target] = [await newUser(), `127.0.0.1:${game.address().port}`];
  expect((await user.run(`send ${target} two words --timeout 30s`)).stdout).toBe('got two words');
  expect(await user.run(`send ${target} ignore --timeout 50ms`)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`No answer from ${target}`),
  });
});

test("sdk serves a manifest's game until it is interrupted", async () => {
  const user = await newUser();
  const running = user.run(
    `sdk --json --grpc-port 0 --http-port 0 -f ${packagePath('templates', 'example', 'fleet.yaml')}`,
  );
  onTestFinished(() => void running.kill());
  const [line] = (await once(running.stdout, 'data')) as [Buffer];
  const { address, httpPort } = JSON.parse(line.toString());
  expect(await (await fetch(`http://${address}:${httpPort}/gameserver`)).text()).toContain('example');
  running.kill('SIGINT');
  expect((await running).exitCode).toBe(0);
});

test.each([
  [
    'YAML',
    'kind: Secret\n---\nspec: {health: {disabled: yes}}\nstatus: {counters: {rooms: {capacity: 9223372036854775807}}}\n---\n{}',
  ],
  [
    'JSON',
    '{\n\t"spec": {"health": {"disabled": true}},\n\t"status": {"counters": {"rooms": {"capacity": 9223372036854775807}}}\n}',
  ],
])('sdk serves the first game of a partial file in %s', async (_format, text) => {
  const user = await newUser();
  await user.save('game', text);
  const running = user.run('sdk --json --grpc-port 0 --http-port 0 -f game');
  onTestFinished(() => void running.kill());
  const [line] = (await once(running.stdout, 'data')) as [Buffer];
  const { address, httpPort } = JSON.parse(line.toString());
  expect(await (await fetch(`http://${address}:${httpPort}/gameserver`)).json()).toMatchObject({
    spec: { health: { disabled: true } },
    status: { counters: { rooms: { capacity: String(Number.MAX_SAFE_INTEGER) } } },
  });
});

test('sdk names the line of a value that it cannot serve', async () => {
  const user = await newUser();
  await user.save('game.yaml', 'kind: List\nitems:\n  - status: {ports: [{port: game}]}\n');
  const { exitCode, stderr } = await user.run('sdk -f game.yaml');
  expect(stderr).toContain('game.yaml:3: status.ports[0].port must be a whole number');
  expect(exitCode).toBe(2);
});

test('a command that prints until it is interrupted also ends when its reader has gone', async () => {
  const running = (await newUser()).run('sdk --grpc-port 0 --http-port 0');
  onTestFinished(() => void running.kill());
  running.stdout.destroy();
  expect((await running).exitCode).toBe(0);
});
