// Why the API server turned a kubeconfig away, in words for the person who holds it.
import { X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { SECOND } from '../../base/clock.js';
import { KubeUpError, messageOf, systemCode, UsageError } from '../../base/errors.js';
import { jsonIn } from '../../base/json.js';
import { type Connection, isForbidden } from '../../kube/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';
import { ACCOUNT_PREFIX } from './grant-objects.js';

const ASK_AGAIN = 'Ask an operator for a new one, from `kube-up access grant`.';
const claims = z.object({ sub: z.string(), exp: z.number() }).partial();

/** None, unless the token is a JWT. */
function claimsOf({ token }: Connection): z.infer<typeof claims> {
  return jsonIn(Buffer.from(String(token).split('.')[1] ?? '', 'base64url').toString(), claims) ?? {};
}

export const isOfGrant = (connection: Connection): boolean =>
  claimsOf(connection).sub?.startsWith(`system:serviceaccount:${SYSTEM_NAMESPACE}:${ACCOUNT_PREFIX}`) ?? false;

/** RBAC and admission refuse with the same code, and `apply` passes on only their words. */
export const lacksRights = (error: unknown): boolean =>
  (isForbidden(error) || error instanceof UsageError) && / is forbidden: User "[^"]+" cannot /.test(messageOf(error));

/** The API server gives no reason, so an expiry is read from the token or the certificate. */
export function noLongerValid(path: string, connection: Connection, now: number, cause: unknown): KubeUpError {
  const { cert } = connection;
  const expiry = cert ? Date.parse(new X509Certificate(cert).validTo) : (claimsOf(connection).exp ?? Infinity) * SECOND;
  const why =
    expiry <= now
      ? `expired at ${new Date(expiry).toISOString()}`
      : 'is no longer accepted: it has been revoked, or the cluster was restored to a time before it was made';
  const remedy = (cause instanceof KubeUpError && cause.remedy) || ASK_AGAIN;
  return new KubeUpError(`The kubeconfig ${path} ${why}.`, { cause, remedy });
}

export function notAllowed(path: string, namespace: string | undefined, cause: unknown): KubeUpError {
  const soFar = cause instanceof KubeUpError && cause.remedy ? `${cause.remedy} ` : '';
  const scope = namespace ? `The kubeconfig is for the namespace ${namespace}. ` : '';
  return new KubeUpError(`The kubeconfig ${path} does not allow this. ${messageOf(cause)}`, {
    cause,
    remedy: `${soFar}${scope}For another role or namespace, ask an operator to run \`kube-up access grant\` again.`,
  });
}

export function notReached(error: unknown): KubeUpError {
  const code = systemCode(error instanceof Error ? error.cause : undefined) ?? '';
  const remedy = /CERT|SIGNATURE/.test(code)
    ? `That server is not the cluster which the kubeconfig was made for, or this machine's clock is wrong. ${ASK_AGAIN}`
    : 'The master may be away. If it is not, ask an operator to add your address to --admin-cidr.';
  return new KubeUpError(messageOf(error), { cause: error, remedy });
}
