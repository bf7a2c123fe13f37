// A join token alone admits nobody: one certificate request is approved for each instance that we launched.
import { requestedSubject } from '../../base/certificates.js';
import { groupBy } from '../../base/collections.js';
import type { KubeApi } from '../../kube/index.js';
import { CertificateSigningRequest, hasCondition } from '../../resources/core/index.js';
import { writeEach } from './writes.js';

const KUBELET_SIGNER = 'kubernetes.io/kube-apiserver-client-kubelet';

/** The node that a joining machine asks to be, if the request is one of those. */
function nodeAskedFor({ spec }: CertificateSigningRequest): string | undefined {
  if (spec.signerName !== KUBELET_SIGNER || !spec.username?.startsWith('system:bootstrap:')) return undefined;
  const { commonNames, organizations } = requestedSubject(Buffer.from(spec.request, 'base64').toString());
  if (commonNames.length !== 1 || organizations.join() !== 'system:nodes') return undefined;
  return /^system:node:(.+)$/.exec(commonNames.join())?.[1];
}

const isUndecided = ({ status }: CertificateSigningRequest): boolean => !status?.conditions?.length;

/** `newcomers` are our instances that have no Node yet. A kubelet that restarts asks again, so its newest counts. */
function chooseApprovals(
  requests: readonly CertificateSigningRequest[],
  newcomers: readonly string[],
): CertificateSigningRequest[] {
  // Reading each request's subject is the dear part.
  if (!requests.some(isUndecided)) return [];
  const byNode = groupBy(requests, nodeAskedFor);
  const created = (request: CertificateSigningRequest): string => request.metadata.creationTimestamp ?? '';
  return newcomers.flatMap((name) => {
    const own = byNode.get(name) ?? [];
    if (own.some((request) => hasCondition(request, 'Approved'))) return [];
    const undecided = own.filter(isUndecided);
    return undecided.sort((a, b) => created(a).localeCompare(created(b))).slice(-1);
  });
}

export async function approveNewcomers(api: KubeApi, newcomers: readonly string[]): Promise<void> {
  if (newcomers.length === 0) return;
  const { items } = await api.list(CertificateSigningRequest, { fieldSelector: `spec.signerName=${KUBELET_SIGNER}` });
  const conditions = [{ type: 'Approved', status: 'True', reason: 'KubeUpLaunched' }];
  await writeEach(chooseApprovals(items, newcomers), (request) =>
    api.replace(CertificateSigningRequest, { ...request, status: { conditions } }, { subresource: 'approval' }),
  );
}
