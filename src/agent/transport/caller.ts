import { create, type Message } from '@bufbuild/protobuf';
import type { Call } from '../sdk/calls.js';
import type { Game } from '../sdk/game.js';
import type { RateLimiter } from './rate-limiter.js';

/** Who is calling. It follows from the socket that the call came in on, never from anything that was sent. */
export interface Caller {
  readonly game: Game;
  readonly limiter: RateLimiter;
  /** Aborts when the call is over, or its connection is. */
  readonly ended: AbortSignal;
}

export async function answer(call: Call, { game, limiter }: Caller, request: Message): Promise<Message> {
  if (call.cost) limiter.charge(call.cost - 1);
  return create(call.method.output, (await call.answer(game, request)) ?? {});
}
