export * from './addresses.js';
export * from './buckets.js';
export * from './catalog.js';
export { Aws, CLOCK_SKEW_MS, CONSISTENCY_PATIENCE_MS, FAULT_PATIENCE_MS } from './client.js';
export * from './connect.js';
export {
  AwsError,
  explainDenial,
  hasCode,
  isDenied,
  isInUse,
  isOutOfCapacity,
  isOverLaunchQuota,
  isRefusal,
  required,
  unless,
} from './errors.js';
export * from './instance-profiles.js';
export * from './instances.js';
export * from './launch.js';
export type { Credentials, Login } from './login.js';
export * from './network.js';
export * from './objects.js';
export * from './parameters.js';
export * from './prices.js';
export * from './roles.js';
export * from './routes.js';
export * from './security-groups.js';
export { addTags, type Resource, type Search, type Tags } from './tags.js';
export * from './target.js';
export * from './vcpus.js';
export * from './volumes.js';
export * from './vpc-details.js';
