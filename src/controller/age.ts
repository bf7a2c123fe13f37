import type { KubeObject } from '../base/kube-object.js';

// Creation times are whole seconds, so the name settles a tie.
const creationKeyOf = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp} ${metadata.name}`;

export const oldestFirst = (a: KubeObject, b: KubeObject): number => (creationKeyOf(a) < creationKeyOf(b) ? -1 : 1);
