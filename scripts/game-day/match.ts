import { pause, SECOND, systemClock } from '../../src/base/clock.js';
import type { AllocationStatus } from '../../src/resources/allocation.js';
import { play } from '../../test/support/player.js';
import type { Errands, MatchRecord } from './verdict.js';

/** What game.mjs answers. */
export interface Answer {
  readonly server: string;
  readonly version: string;
  readonly ticket: string | null;
  readonly streamsBroke: boolean;
  /** Of a spot interruption. */
  readonly warned: boolean;
  readonly errands?: Errands;
}

export interface Rules {
  readonly lengthMs: number;
  /** What the game does afterwards. */
  readonly sequel: () => 'Ready' | 'Shutdown';
  /** Says why, once the cluster has taken the match's server from it. */
  readonly takenAway: () => string | undefined;
  /** Stops the player where it is. */
  readonly signal: AbortSignal;
}

const TURN_MS = 500;
// Counted in turns, so that a pause of this process is not held against the game.
const PATIENCE = { turns: 15, eachMs: SECOND };

/** One match, as its player sees it. */
export class Match implements MatchRecord {
  readonly server: string;
  readonly node: string;
  readonly address: string;
  readonly port: number;
  readonly allocatedAt = Date.now();
  heardAt?: number;
  endedAt?: number;
  lostBecause?: string;
  answer?: Answer;
  readonly turns = { answered: 0, unanswered: 0 };

  constructor(
    readonly ticket: string,
    { gameServerName, nodeName = '', address = '', ports }: AllocationStatus,
    /** While this is set, the match goes on past its length. */
    public isHeld: boolean,
  ) {
    this.server = gameServerName;
    this.node = nodeName;
    this.address = address;
    this.port = ports?.[0]?.port ?? 0;
  }

  get isOn(): boolean {
    return this.endedAt === undefined;
  }

  get errands(): Errands | undefined {
    return this.answer?.errands;
  }

  async play(rules: Rules): Promise<void> {
    this.lostBecause = await this.playTurns(rules);
    this.endedAt = Date.now();
    if (this.lostBecause) return;
    for (let tries = 0; tries < PATIENCE.turns; tries++)
      if (await this.say(`END ${this.ticket} ${rules.sequel()}`)) return;
  }

  /** Returns why the match was lost, if it was. */
  private async playTurns({ lengthMs, takenAway, signal }: Rules): Promise<string | undefined> {
    for (let silent = 0; silent < PATIENCE.turns;) {
      const answer = await this.say(`PLAY ${this.ticket}`);
      const taken = takenAway();
      if (taken) return taken;
      if (signal.aborted) return undefined;
      this.turns[answer ? 'answered' : 'unanswered']++;
      silent = answer ? 0 : silent + 1;
      if (!answer) continue;
      if (answer.server !== this.server) return `${answer.server} answered in its place`;
      if (answer.ticket !== this.ticket) return `its game was playing ${answer.ticket}`;
      this.answer = answer;
      this.heardAt = Date.now();
      if (!this.isHeld && (answer.warned || this.heardAt >= this.allocatedAt + lengthMs)) return undefined;
      await pause(systemClock, TURN_MS);
    }
    return this.answer ? 'its game stopped answering' : 'its game never answered';
  }

  private async say(text: string): Promise<Answer | undefined> {
    const answer = await play(this.address, this.port, text, PATIENCE.eachMs);
    return answer === undefined ? undefined : (JSON.parse(answer) as Answer);
  }
}
