import type { Step } from '../graph/step.js';
import { extraTags } from './extra-tags.js';
import { formerPortsClosed } from './former-ports.js';
import { joinTokenGone } from './nodes.js';
import { routes } from './wiring.js';

/** A whole cluster is these steps and all that they need. The plan, the run, `status` and `down` all come from them. */
export const CLUSTER: readonly Step<unknown>[] = [routes, extraTags, formerPortsClosed, joinTokenGone];
