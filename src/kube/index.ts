export * from './api.js';
export * from './client.js';
export * from './connection.js';
export * from './errors.js';
export * from './kubeconfig.js';
export type { RawRequest } from './transport.js';
