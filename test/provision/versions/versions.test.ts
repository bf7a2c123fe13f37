import { describe, expect, test } from 'vitest';
import { UsageError } from '../../../src/base/errors.js';
import { DEFAULTS } from '../../../src/config/defaults.js';
import { BOOT_VERSIONS, OLDER_RELEASE } from '../../../src/machines/index.js';
import { checkAgainstStored } from '../../../src/provision/versions/existing.js';
import { versionsFor } from '../../../src/provision/versions/resolve.js';
import { cautionsAbout } from '../../../src/provision/versions/support.js';
import { publishedChecksum, serveReleases } from '../../support/release-site.js';

const from = ({ releaseSite }: { releaseSite?: string }, text?: string) =>
  versionsFor({ releaseSite, signal: undefined }, text);

test.each([undefined, DEFAULTS.kubernetes, 'v1.34', BOOT_VERSIONS.kubernetes])(
  '%s is pinned, and not looked up',
  async (text) => {
    const site = await serveReleases('v1.34.99');
    expect(await from(site, text)).toEqual(BOOT_VERSIONS);
    expect(site.asked).toEqual([]);
  },
);

test.each([
  ['1.35', 'v1.35.12'],
  ['1.35.2', 'v1.35.2'],
  ['v1.34.3', 'v1.34.3'],
])('%s is %s, with the checksums that Kubernetes published', async (text, version) => {
  const { kubernetes, checksums } = await from(await serveReleases('v1.34.3', 'v1.35.2', 'v1.35.12'), text);
  expect(kubernetes).toBe(version);
  for (const arch of ['amd64', 'arm64'] as const) {
    const [kubeadm, kubelet, kubectl] = ['kubeadm', 'kubelet', 'kubectl'].map((name) =>
      publishedChecksum(version, arch, name),
    );
    expect(checksums[arch]).toEqual({ ...BOOT_VERSIONS.checksums[arch], kubeadm, kubelet, kubectl });
  }
});

test.each([
  ['1.32.3', 'cannot run Kubernetes 1.32.3'],
  ['1.38', 'cannot run Kubernetes 1.38'],
  ['2.34', 'cannot run Kubernetes 2.34'],
  ['1.35.0-rc.1', 'not a released version'],
  ['1.034', 'not a released version'],
  ['latest', 'not a released version'],
  ['1.35.77', 'Kubernetes has no release 1.35.77'],
])('%s is refused', async (text, message) => {
  const refusal = from(await serveReleases('v1.32.3', 'v1.38.0'), text);
  await expect(refusal).rejects.toThrow(message);
  await expect(refusal).rejects.toBeInstanceOf(UsageError);
});

test.each([
  ['/release/stable-1.35.txt', 'v1.36.0', 'the answer is not a release of 1.35'],
  ['/release/v1.35.2/bin/linux/arm64/kubelet.sha256', '<html>Sign in</html>', 'the answer is not a checksum'],
  ['/release/v1.35.2/bin/linux/amd64/kubectl.sha256', 503, 'the server answered 503'],
])('a wrong answer for %s is named', async (path, answer, message) => {
  const site = await serveReleases('v1.35.2');
  site.files.set(path, answer);
  await expect(from(site, '1.35')).rejects.toThrow(`${site.releaseSite}${path}: ${message}`);
});

test('a site that cannot be reached is named, with the reason', async () => {
  const site = await serveReleases('v1.35.2');
  site.close();
  await expect(from(site, '1.35')).rejects.toThrow(/Could not look up Kubernetes 1\.35 at http.*ECONNREFUSED/);
});

test('the local cloud has only the versions that it can run', async () => {
  expect((await from({})).kubernetes).toBe('v1.34.3');
  expect((await from({}, '1.34')).kubernetes).toBe('v1.34.3');
  expect(await from({}, '1.33')).toMatchObject({
    kubernetes: 'v1.33.4',
    checksums: { amd64: OLDER_RELEASE.checksums },
  });
  await expect(from({}, '1.34.10')).rejects.toThrow('The local cloud cannot run Kubernetes 1.34.10');
  await expect(from({}, '1.35')).rejects.toThrow('The local cloud cannot run Kubernetes 1.35');
});

test.each([
  ['v1.34.10', '2026-10-27T23:00:00Z', []],
  ['v1.34.10', '2026-10-28T00:00:00Z', ['1.34 reached its end of life on 2026-10-27']],
  ['v1.36.1', '2027-01-01T00:00:00Z', ['1.36 is untested']],
  ['v1.36.1', '2028-01-01T00:00:00Z', ['1.36 is untested', '1.36 reached its end of life']],
])('the cautions about %s on %s', (version, now, cautions) => {
  const expected = cautions.map((text): unknown => expect.stringContaining(text));
  expect(cautionsAbout(version, Date.parse(now))).toEqual(expected);
});

describe('on a cluster that was made with 1.34.3 and has 1.35.7', () => {
  const record = { versions: { ...BOOT_VERSIONS, kubernetes: 'v1.35.7' }, madeWith: 'v1.34.3' };

  test.each([undefined, '1.35', '1.35.7', 'v1.35.7'])('%s is what it has', (given) => {
    expect(checkAgainstStored(given, record)).toEqual([]);
  });

  test.each(['1.34', '1.34.3', '1.34.10', '1.35.2'])('%s has been left behind', (given) => {
    expect(checkAgainstStored(given, record)).toEqual([expect.stringContaining('has been upgraded to 1.35.7')]);
  });

  test.each([
    ['1.35.10', 'up does not change that to 1.35.10'],
    ['1.36', 'up does not change that to 1.36'],
    ['1.40', 'cannot run Kubernetes 1.40'],
    ['1.34.2', 'cannot go back to 1.34.2'],
    ['1.33', 'cannot go back to 1.33'],
  ])('%s is refused', (given, message) => {
    expect(() => checkAgainstStored(given, record)).toThrow(message);
  });

  test('a record that does not say what it was made with had 1.34.10', () => {
    expect(checkAgainstStored('1.34.10', { versions: record.versions })).toHaveLength(1);
    expect(() => checkAgainstStored('1.33', { versions: record.versions })).toThrow('cannot go back');
  });
});
