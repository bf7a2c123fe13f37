// Our kinds. Each name, such as `Fleet`, is both the type and its `Kind`. Kubernetes' own are in core/.
export * from './allocation.js';
export * from './any-case.js';
export * from './autoscaler.js';
export * from './autoscaler-policy.js';
export { isScheduleActive } from './autoscaler-schedule.js';
export * from './catalog.js';
export * from './crd.js';
export * from './fleet.js';
export * from './game-server.js';
export * from './game-server-set.js';
export * from './game-server-spec.js';
export * from './metadata.js';
export * from './names.js';
export * from './own-metadata.js';
export * from './priorities.js';
export * from './problems.js';
export * from './resource.js';
export * from './server-states.js';
