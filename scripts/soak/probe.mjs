// Loaded before a program. It answers each message from the parent with what the process holds after a collection.
import { readdirSync } from 'node:fs';

const MIB = 2 ** 20;

process.on('message', () => {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  process.send({
    heapMiB: (heapUsed + external) / MIB,
    residentMiB: rss / MIB,
    descriptors: readdirSync('/proc/self/fd').length,
    timers: process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length,
  });
});
process.on('disconnect', () => process.exit(1));
