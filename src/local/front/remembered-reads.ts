import { type Call, isChanging } from './call.js';

/** Answers a read that was made before from memory, until the next change. Only for an emulator that nobody else calls. */
export function rememberingReads<C extends Call, Reply>(ask: (call: C) => Promise<Reply>): (call: C) => Promise<Reply> {
  let replies = new Map<string, Reply>();
  return async (call) => {
    if (isChanging(call)) return ask(call).finally(() => (replies = new Map()));
    // A read that a change overtakes goes into the memory that the change drops.
    const known = replies;
    const key = JSON.stringify([call.caller.region, call.action, call.params]);
    const reply = known.get(key) ?? (await ask(call));
    known.set(key, reply);
    // Rules change the replies that they are given.
    return structuredClone(reply);
  };
}
