// A machine's life is launch.ts, boot/, wire-routes.ts, join.ts, admit.ts, trial.ts, drain.ts and remove.ts, in that order.
// observe.ts reads how far each machine has got, plan.ts decides its next action, and execute.ts carries that out.
export { type DrainReason, drainReasonOf, hasSpotNotice } from '../resources/index.js';
export { hasHadAgent, hasRightAddresses, heldLabels, isAdmitted, labelsFor, nodeSetUpOf, ZONE_LABEL } from './admit.js';
export * from './boot/console-log.js';
export * from './boot/join-token.js';
export * from './boot/local-releases.js';
export * from './boot/user-data.js';
export * from './boot/versions.js';
export * from './catalog.js';
export { belongsToNode, contentsOf, isForSize, type NodeContents } from './drain.js';
export * from './execute.js';
export * from './fenced.js';
export * from './first-master.js';
export * from './headcount.js';
export * from './inputs.js';
export { JOIN_TOKENS } from './join.js';
export * from './launch.js';
export type { Launching } from './launch-minions.js';
export * from './observe.js';
export * from './patience.js';
export * from './plan.js';
export * from './remove.js';
export * from './renewal.js';
export type * from './plan-inputs.js';
export * from './tags.js';
export { failureOfTrial, hasHostedGame, isTestGame, isTrialGame, triedNodeOf } from './trial.js';
export * from './wire-routes.js';
export * from './zones.js';
