import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { replaceFile } from '../../base/files.js';
import { issueMatchmakerCertificate, type MatchmakerCertificate } from '../../install/allocator-authority.js';
import { isAlreadyExists, type KubeApi, KubeApiError, keyOf, type Ref } from '../../kube/index.js';
import type { SavedCertificate } from '../../reports/types.js';
import { Secret, tlsSecret } from '../../resources/core/index.js';

interface CertificateRequest {
  readonly name: string;
  readonly folder: string;
  readonly lifetimeMs: number;
  /** Where to store it too, for a matchmaker in the cluster. */
  readonly secret?: Ref;
}

async function createSecret(api: KubeApi, ref: Ref, issued: MatchmakerCertificate, dryRun: boolean): Promise<void> {
  try {
    await api.create(Secret, tlsSecret(ref, issued), { dryRun });
  } catch (cause) {
    if (isAlreadyExists(cause)) {
      const remedy = 'Pick another name with --secret, or delete that Secret first.';
      throw new UsageError(`The Secret ${keyOf(ref)} already exists.`, { cause, remedy });
    }
    if (!(cause instanceof KubeApiError) || ![404, 422].includes(cause.code)) throw cause;
    const remedy = 'Give --secret a name in lower case, and --namespace one that exists.';
    throw new UsageError(`The Secret cannot be stored: ${cause.message}`, { cause, remedy });
  }
}

/** The key goes only into its file and its Secret, never into the result. */
export async function saveCertificate(
  api: KubeApi,
  { name, folder, lifetimeMs, secret }: CertificateRequest,
): Promise<SavedCertificate> {
  const files = { cert: join(folder, 'client.crt'), key: join(folder, 'client.key'), ca: join(folder, 'ca.crt') };
  const taken = Object.values(files).find((path) => existsSync(path));
  if (taken) throw new UsageError(`${taken} already exists.`, { remedy: 'Pick another folder with --out.' });
  const issued = await issueMatchmakerCertificate(api, { name, lifetimeMs });
  const { cert, key, ca, expires, endpoints, privateEndpoints } = issued;
  // A refused Secret must leave no files, and files that cannot be written no key in the cluster.
  if (secret) await createSecret(api, secret, issued, true);
  await replaceFile(files.key, key);
  await replaceFile(files.cert, cert, 0o644);
  await replaceFile(files.ca, ca, 0o644);
  if (secret) await createSecret(api, secret, issued, false);
  const [endpoint = null] = endpoints;
  const [privateEndpoint = null] = privateEndpoints;
  return { files, expires, endpoint, privateEndpoint, endpoints, privateEndpoints };
}
