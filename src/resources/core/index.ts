// Kubernetes' own kinds, typed as far as we use them. Each name is both the type and its `Kind`.
export * from './condition.js';
export * from './kinds.js';
export * from './node-affinity.js';
export * from './node.js';
export * from './pod.js';
export * from './rbac.js';
export * from './secret.js';
export * from './selector.js';
