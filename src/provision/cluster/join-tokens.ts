import type { Clock } from '../../base/clock.js';
import { ifPresent, type KubeApi, type Ref } from '../../kube/index.js';
import { Secret } from '../../resources/core/index.js';
import { JOIN_TOKEN_LIFETIME_MS, joinTokenParts } from '../boot/join-token.js';

const secretOf = (token: string): Ref => ({
  namespace: 'kube-system',
  name: `bootstrap-token-${joinTokenParts(token).id}`,
});

/** Lets machines that hold this token ask to join, for one lifetime from now. Safe to repeat. */
export async function offerJoinToken(api: KubeApi, token: string, clock: Clock): Promise<void> {
  const { id, secret } = joinTokenParts(token);
  await api.apply(Secret, {
    metadata: secretOf(token),
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      'token-id': id,
      'token-secret': secret,
      expiration: new Date(clock.now() + JOIN_TOKEN_LIFETIME_MS).toISOString(),
      'usage-bootstrap-authentication': 'true',
      'usage-bootstrap-signing': 'true',
      'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    },
  });
}

/** The token stays in user-data for ever, so it must stop working once its machines have joined. */
export async function withdrawJoinToken(api: KubeApi, token: string): Promise<void> {
  await ifPresent(api.delete(Secret, secretOf(token)));
}
