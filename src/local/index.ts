export { loadImage, shell } from './access.js';
export { findCloud, listClouds, removeCloud, startCloud, type LocalCloud } from './clouds.js';
export type { CloudOptions, LocalContext } from './context.js';
export { cutOffZone, reconnectZones } from './outages.js';
export { condaEnvironment } from './setup/conda.js';
export { hostProblems } from './setup/host.js';
export { prepare } from './setup/prepare.js';
export { HOST_DOMAIN } from './daemon/addresses.js';
