import * as z from 'zod';
import { DAY } from '../base/clock.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { crdOf, type CustomResourceDefinition } from './crd.js';

/**
 * - `failed`: it crashed, hung, was evicted or could not start, or its match was lost with its node.
 * - `finished`: the game shut down or exited with 0 once it had been Ready, or its match was deleted.
 * - `removed`: it was idle, and was taken away for no fault of its own.
 */
export const OUTCOMES = ['failed', 'finished', 'removed'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export const ENDED_KEPT_MS = DAY;
/** How much of a log's end is kept. */
export const LOG_END = { lines: 50, bytes: 4096 };

const spec = z.object({
  server: z.string(),
  fleet: z.string().optional(),
  nodeName: z.string().optional(),
  outcome: z.enum(OUTCOMES),
  /** Its state just before. Absent if it ended while no controller led. */
  lastState: z.string().optional(),
  /** Why it ended: one word, and a sentence. */
  reason: z.string(),
  message: z.string(),
  /** Added once the container has stopped, which may be after the rest. */
  exitCode: z.int().optional(),
  createdAt: z.string(),
  endedAt: z.string(),
  /** Whose log and exit code these are: the game's, or those of an init container that failed. */
  container: z.string().optional(),
  log: z.string().optional(),
  /** Why there is no log. */
  noLog: z.string().optional(),
});

/** What is remembered of a server. It has no owner, so it outlasts its fleet and its node. */
export interface EndedServer extends KubeObject {
  spec: z.output<typeof spec>;
}

/** Only the controller writes these, so the kind is not among the `RESOURCES` that people apply. */
export const EndedServer: Kind<EndedServer> = {
  apiVersion: 'kube-up.dev/v1',
  kind: 'EndedServer',
  plural: 'endedservers',
  namespaced: true,
};

export const endedServerCrd = (): CustomResourceDefinition =>
  crdOf({
    kind: EndedServer,
    spec,
    shortNames: [],
    columns: [
      { name: 'Outcome', jsonPath: '.spec.outcome', type: 'string' },
      { name: 'Reason', jsonPath: '.spec.reason', type: 'string' },
      { name: 'Exit', jsonPath: '.spec.exitCode', type: 'integer' },
      { name: 'Node', jsonPath: '.spec.nodeName', type: 'string' },
      { name: 'Ended', jsonPath: '.spec.endedAt', type: 'date' },
    ],
    selectableFields: ['.spec.server', '.spec.fleet', '.spec.nodeName', '.spec.outcome'],
  });
