import type { Identity } from '../../base/certificates.js';
import { mapValues } from '../../base/collections.js';
import type { Kind, KubeObject } from '../../base/kube-object.js';

export interface Secret extends KubeObject {
  type?: string;
  /** Base64. */
  data?: Record<string, string>;
  /** Plain text, for writing only. */
  stringData?: Record<string, string>;
}

export const Secret: Kind<Secret> = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets', namespaced: true };

/** A certificate with its key, and the authority that it expects of the other side. */
export type TlsFiles = Identity & { readonly ca: string };

/** A file that the Secret lacks is empty. */
export function tlsFilesIn({ data = {} }: Secret): TlsFiles {
  const text = (file: string): string => Buffer.from(data[file] ?? '', 'base64').toString();
  return { cert: text('tls.crt'), key: text('tls.key'), ca: text('ca.crt') };
}

export function tlsSecret(metadata: Secret['metadata'], { cert, key, ca }: Identity & Partial<TlsFiles>): Secret {
  const files = { 'tls.crt': cert, 'tls.key': key, ...(ca && { 'ca.crt': ca }) };
  return {
    metadata,
    type: 'kubernetes.io/tls',
    data: mapValues(files, (text) => Buffer.from(text).toString('base64')),
  };
}
