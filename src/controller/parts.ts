import { agentsPart } from './agents/part.js';
import { allocationPart } from './allocation/index.js';
import { autoscalerPart } from './autoscaler/index.js';
import type { ControllerContext, Part } from './context.js';
import { endedPart } from './ended/index.js';
import { fencePart } from './fence/index.js';
import { fleetsPart } from './fleets/index.js';
import { imagesPart } from './images/index.js';
import { livenessPart } from './liveness/part.js';
import { metricsPart } from './metrics.js';
import { budgetsPart } from './servers/budgets.js';
import { serversPart } from './servers/index.js';
import { admissionPart } from './serving/admission.js';
import { setsPart } from './sets/index.js';
import type { Peers } from './standby/index.js';

/** Everything that the controller does. It has `peers` only where each master runs one. */
export const PARTS: readonly ((context: ControllerContext, peers?: Peers) => Part)[] = [
  admissionPart,
  fleetsPart,
  setsPart,
  serversPart,
  endedPart,
  budgetsPart,
  agentsPart,
  imagesPart,
  livenessPart,
  fencePart,
  allocationPart,
  autoscalerPart,
  metricsPart,
];
