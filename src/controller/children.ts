import type { Kind, KubeObject, OwnerReference } from '../base/kube-object.js';
import { type GameServerSet, LABELS, ownerOf } from '../resources/index.js';

// Kubernetes' own alphabet for generated names: without vowels, it spells nothing.
const ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';
const SUFFIX_LENGTH = 5;
const LONGEST_NAME = 63;

/** `parent-xxxxx`, short enough to be a label value. `fraction`, from 0 up to 1, decides the suffix. */
export function childName(parent: string, fraction: number): string {
  const digit = (_: unknown, n: number): string =>
    ALPHABET.charAt(Math.floor(fraction * ALPHABET.length ** (n + 1)) % ALPHABET.length);
  return `${parent}-`.slice(0, LONGEST_NAME - SUFFIX_LENGTH) + Array.from({ length: SUFFIX_LENGTH }, digit).join('');
}

export function ownedBy({ apiVersion, kind }: Kind, { metadata: { name, uid = '' } }: KubeObject): OwnerReference[] {
  return [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
}

/** The labels that say whose a server of this set is. */
export function ownerLabelsOf(set: GameServerSet): Record<string, string> {
  const fleet = ownerOf(set, 'Fleet')?.name;
  return { ...(fleet && { [LABELS.fleet]: fleet }), [LABELS.set]: set.metadata.name };
}
