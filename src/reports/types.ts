// What the commands return. These are printed as JSON and exported by the library, so they are plain data.
export * from './types/access.js';
export * from './types/backups.js';
export * from './types/changes.js';
export * from './types/checks.js';
export * from './types/cluster.js';
export * from './types/games.js';
