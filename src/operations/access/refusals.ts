// Why the API server turned a kubeconfig away, in words for the person who holds it.
import * as z from 'zod';
import { KubeUpError, messageOf, systemCode } from '../../base/errors.js';
import type { Connection } from '../../kube/index.js';

const ASK_AGAIN = 'Ask an operator for a new one, from `kube-up access grant`.';
const claims = z.object({ exp: z.number() });

/** Nothing, unless the token is a JWT that says so. */
function expiryOf({ token }: Connection): number | undefined {
  try {
    const payload = Buffer.from(String(token).split('.')[1] ?? '', 'base64url').toString();
    return claims.parse(JSON.parse(payload)).exp * 1000;
  } catch {
    return undefined;
  }
}

/** The API server gives no reason, so an expiry is read from the token. */
export function noLongerValid(path: string, connection: Connection, now: number, cause: unknown): KubeUpError {
  const expiry = expiryOf(connection);
  const why =
    expiry !== undefined && expiry <= now
      ? `expired at ${new Date(expiry).toISOString()}`
      : 'is no longer accepted: it has been revoked, or the cluster was restored to a time before it was made';
  const remedy = (cause instanceof KubeUpError && cause.remedy) || ASK_AGAIN;
  return new KubeUpError(`The kubeconfig ${path} ${why}.`, { cause, remedy });
}

export function notAllowed(path: string, namespace: string | undefined, cause: unknown): KubeUpError {
  const scope = namespace ? `It is for the namespace ${namespace}. ` : '';
  return new KubeUpError(`The kubeconfig ${path} does not allow this. ${messageOf(cause)}`, {
    cause,
    remedy: `${scope}For another role or namespace, ask an operator to run \`kube-up access grant\` again.`,
  });
}

export function notReached(error: unknown): KubeUpError {
  const code = systemCode(error instanceof Error ? error.cause : undefined) ?? '';
  const remedy = /CERT|SIGNATURE/.test(code)
    ? `That server is not the cluster which the kubeconfig was made for, or this machine's clock is wrong. ${ASK_AGAIN}`
    : 'The master may be away. If it is not, ask an operator to add your address to --admin-cidr.';
  return new KubeUpError(messageOf(error), { cause: error, remedy });
}
