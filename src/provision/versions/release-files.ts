// The small files that Kubernetes publishes beside each release.
import { SECOND } from '../../base/clock.js';
import { KubeUpError, messageOf, UsageError } from '../../base/errors.js';
import { anySignal } from '../../base/signals.js';
import type { Architecture } from '../../config/index.js';

export const RELEASE_SITE = 'https://dl.k8s.io';

const WITHIN_MS = 30 * SECOND;

export interface ReleaseSource {
  readonly site: string;
  readonly signal: AbortSignal | undefined;
}

/** The newest patch release of a minor such as `v1.35`. */
export function newestPatch(source: ReleaseSource, minor: string): Promise<string> {
  const pattern = new RegExp(`^${minor.replace('.', '\\.')}\\.\\d{1,3}$`);
  return readWord(source, minor, `stable-${minor.slice(1)}.txt`, { pattern, what: `a release of ${minor.slice(1)}` });
}

export function checksumOf(source: ReleaseSource, version: string, arch: Architecture, name: string): Promise<string> {
  const expected = { pattern: /^[0-9a-f]{64}$/, what: 'a checksum' };
  return readWord(source, version, `${version}/bin/linux/${arch}/${name}.sha256`, expected);
}

/** A file's first word. It goes into a boot script, so it must be what was expected. */
async function readWord(
  { site, signal }: ReleaseSource,
  version: string,
  path: string,
  expected: { readonly pattern: RegExp; readonly what: string },
): Promise<string> {
  const url = `${site}/release/${path}`;
  const failure = (why: string, cause?: unknown): KubeUpError =>
    new KubeUpError(`Could not look up Kubernetes ${version.slice(1)} at ${url}: ${why}.`, {
      cause,
      remedy: `Check that this machine can reach ${new URL(site).host}, then run the same command.`,
    });
  const deadline = AbortSignal.timeout(WITHIN_MS);
  const { status, text } = await fetch(url, { signal: anySignal(signal, deadline) })
    .then(async (reply) => ({ status: reply.status, text: await reply.text() }))
    .catch((cause: unknown) => {
      signal?.throwIfAborted();
      // fetch says only "fetch failed", and keeps the reason in its cause.
      throw failure(messageOf((cause instanceof Error && cause.cause) || cause), cause);
    });
  if (status === 404) {
    throw new UsageError(`Kubernetes has no release ${version.slice(1)}: there is no ${url}.`, {
      remedy: 'Check the version. A minor alone, such as 1.35, means its newest patch release.',
    });
  }
  if (status !== 200) throw failure(`the server answered ${status}`);
  const [word = ''] = text.trim().split(/\s/);
  if (!expected.pattern.test(word)) throw failure(`the answer is not ${expected.what}`);
  return word;
}
