// The X.509 library throws at load unless this polyfill comes first.
import 'reflect-metadata';
import * as x509 from '@peculiar/x509';
import { createHash, createPrivateKey, KeyObject, randomBytes, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { HOUR } from './clock.js';

/** A certificate and its private key, both as PEM. */
export interface Identity {
  readonly cert: string;
  readonly key: string;
}

interface Validity {
  readonly now: number;
  readonly lifetimeMs: number;
}

export interface CertificateRequest extends Validity {
  readonly commonName: string;
  /** Kubernetes reads these as the client's groups. */
  readonly organizations?: readonly string[];
  readonly usage: 'server' | 'client';
  /** DNS names and addresses that a server answers to. */
  readonly hosts?: readonly string[];
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
// A machine whose clock is behind must still accept a new certificate.
const CLOCK_SKEW_MS = HOUR;

x509.cryptoProvider.set(webcrypto as Parameters<typeof x509.cryptoProvider.set>[1]);

export async function createAuthority(commonName: string, validity: Validity): Promise<Identity> {
  const keys = await newKeys();
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    ...commonFields(validity),
    name: [{ CN: [commonName] }],
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toIdentity(cert, keys.privateKey);
}

export async function issueCertificate(authority: Identity, request: CertificateRequest): Promise<Identity> {
  const { commonName, organizations = [], usage, hosts = [] } = request;
  const keys = await newKeys();
  const issuer = new x509.X509Certificate(authority.cert);
  const authorityKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const cert = await x509.X509CertificateGenerator.create({
    ...commonFields(request),
    subject: [...organizations.map((name) => ({ O: [name] })), { CN: [commonName] }],
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', authorityKey, ALGORITHM, false, ['sign']),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[`${usage}Auth`]]),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return toIdentity(cert, keys.privateKey);
}

export function expiryOf(cert: string): number {
  return Date.parse(new X509Certificate(cert).validTo);
}

/** The public key's hash, in the form that `kubeadm join` pins. */
export function publicKeyPin(cert: string): string {
  const publicKey = new X509Certificate(cert).publicKey.export({ type: 'spki', format: 'der' });
  return `sha256:${createHash('sha256').update(publicKey).digest('hex')}`;
}

/** The subject that a PEM certificate request asks for. */
export function requestedSubject(pem: string): { commonNames: string[]; organizations: string[] } {
  const { subjectName } = new x509.Pkcs10CertificateRequest(pem);
  return { commonNames: subjectName.getField('CN'), organizations: subjectName.getField('O') };
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function commonFields({ now, lifetimeMs }: Validity): x509.X509CertificateCreateParamsBase {
  return {
    // The leading 01 keeps the number positive and minimally encoded, which Go insists on.
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    notBefore: new Date(now - CLOCK_SKEW_MS),
    notAfter: new Date(now + lifetimeMs),
    signingAlgorithm: ALGORITHM,
  };
}

function toIdentity(cert: x509.X509Certificate, key: webcrypto.CryptoKey): Identity {
  return {
    cert: `${cert.toString('pem')}\n`,
    key: KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}
