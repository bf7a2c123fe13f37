// The two ways in which the day's minions are managed.
import type { Act } from './act.js';

export const MINIONS = { min: 2, max: 4 };

export const MODES = {
  // Six ports fill a minion, so a small wave needs more of them.
  'scaler-on': [
    ...['--port-range', '7000-7005', '--min-minions', `${MINIONS.min}`, '--max-minions', `${MINIONS.max}`],
    ...['--spare-servers', '2', '--idle-after', '10s', '--backups'],
  ],
  // Hardly more ports than the fleet needs on one minion, so that every number is used again and again.
  'scaler-off': ['--port-range', '7000-7011', '--max-minions', 'off'],
} as const;

export type Mode = keyof typeof MODES;

export const switchTo =
  (mode: Mode): Act =>
  async ({ cluster }) => {
    await cluster.up(...MODES[mode]);
    return `\`up ${MODES[mode].join(' ')}\` ended no match`;
  };
