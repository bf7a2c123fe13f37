import { type Call, isChanging } from './call.js';

type Ask<C, Reply> = (call: C) => Promise<Reply>;

const NEVER_CHANGES = /^Describe(InstanceTypes|InstanceTypeOfferings|AvailabilityZones)$/;

/** Answers a repeated read from memory, until the next change. Only for an emulator that nobody else calls. */
export function rememberingReads<C extends Call, Reply>(ask: Ask<C, Reply>): Ask<C, Reply> {
  const forGood = new Map<string, Reply>();
  let sinceChange = new Map<string, Reply>();
  return async (call) => {
    if (isChanging(call)) return ask(call).finally(() => (sinceChange = new Map()));
    // A read that a change overtakes goes into the memory that the change drops.
    const memory = NEVER_CHANGES.test(call.action) ? forGood : sinceChange;
    const key = JSON.stringify([call.caller.region, call.action, call.params]);
    const reply = memory.get(key) ?? (await ask(call));
    memory.set(key, reply);
    // Rules change the replies that they are given.
    return structuredClone(reply);
  };
}
