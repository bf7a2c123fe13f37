// The built CLI and the library, with the profiles that people have.
import { execa } from 'execa';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/base/clock.js';
import { status } from '../../src/index.js';
import { CLI, newUser } from '../support/cli.js';
import { useCloud } from '../support/cloud.js';

const cloud = useCloud({ clock: systemClock, visibleAfterMs: 0, emptyPages: false });
afterEach(() => void vi.unstubAllEnvs());

const SERIAL = 'arn:aws:iam::123456789012:mfa/ann';
const KEYS = { AWS_ACCESS_KEY_ID: 'from-keys', AWS_SECRET_ACCESS_KEY: 'testing' };
const CONFIG = `
[profile plain]
aws_access_key_id = from-profile
aws_secret_access_key = testing
[profile guarded]
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = plain
mfa_serial = ${SERIAL}
[profile keyless]
output = json
`;

async function userWith(AWS_PROFILE: string) {
  const user = await newUser({ AWS_PROFILE, AWS_CONFIG_FILE: 'config', AWS_ENDPOINT_URL: cloud.endpoint });
  await user.save('config', CONFIG);
  return user;
}

const codesSent = () =>
  cloud.calls.filter(({ action }) => action === 'AssumeRole').map(({ params }) => params.TokenCode);

test('a profile goes before keys, and down says so whether it finds something or nothing', async () => {
  const { run } = await userWith('plain');
  const says = /both set. This command uses the profile plain.*unset AWS_PROFILE/;
  const nothing = await run('down --yes', KEYS);
  expect(nothing.stdout).toMatch(/Found nothing/);
  expect(nothing.stderr.split('\n')).toEqual([expect.stringMatching(says)]);

  const Tags = [{ Key: 'kube-up.dev/cluster', Value: 'kube-up' }];
  await cloud.ec2.createInternetGateway({ TagSpecifications: [{ ResourceType: 'internet-gateway', Tags }] });
  const plan = /Plan for the cluster kube-up .*by the profile plain/;
  expect((await run('up --dry-run', KEYS)).stdout).toMatch(plan);
  expect((await run('down --yes', KEYS)).stderr).toMatch(plan);
  expect([...new Set(cloud.calls.map(({ accessKeyId }) => accessKeyId))]).toEqual(['from-profile']);

  expect((await run('down --yes')).stderr).toBe('');
  expect((await run('status --profile keyless', { ...KEYS, AWS_PROFILE: 'keyless' })).stderr).toMatch(/Unset it/);
});

test('on a terminal, a command that connects twice asks for one MFA code', async () => {
  const { env, home } = await userWith('guarded');
  const { stdout, exitCode } = await execa('script', ['-qec', `'${process.execPath}' '${CLI}' doctor`, '/dev/null'], {
    env,
    cwd: home,
    extendEnv: false,
    reject: false,
    input: '123 456\n',
    timeout: 30_000,
  });
  expect(stdout.split(`MFA code for ${SERIAL}: `)).toHaveLength(2);
  expect([exitCode, codesSent()]).toEqual([0, ['123456']]);
  expect(cloud.calls.filter(({ action }) => action === 'GetCallerIdentity')).toHaveLength(2);
});

test('with no terminal, the remedy is keys in place of the profile', async () => {
  const { run } = await userWith('guarded');
  expect((await run('down --yes')).stderr).toMatch(
    /needs an MFA code[^]*export-credentials --profile guarded --format env\)"; unset AWS_PROFILE/,
  );
  expect(await run('down --yes --region us-east-1', { ...KEYS, AWS_PROFILE: '' })).toMatchObject({ exitCode: 0 });
});

test('a program supplies the code, and is told of a bad one', async () => {
  const { env, home } = await userWith('guarded');
  for (const [name, value] of Object.entries({ ...env, AWS_CONFIG_FILE: join(home, 'config') }))
    vi.stubEnv(name, value);
  const withCode = (code: string) => status({ home, mfaCode: async (serial) => (serial === SERIAL ? code : '') });
  expect(await withCode('654321')).toMatchObject({ exists: false });
  await expect(withCode('12345')).rejects.toThrow(/six digits/);
  expect(codesSent()).toEqual(['654321']);

  const message = 'MultiFactorAuthentication failed with invalid MFA one time pass code.';
  cloud.inject({ kind: 'error', action: 'AssumeRole', code: 'AccessDenied', status: 403, message });
  await expect(withCode('000000')).rejects.toMatchObject({ remedy: expect.stringMatching(/next code/) });
});
