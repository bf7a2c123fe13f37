import { figure, table } from '../figures.js';

export interface Target {
  readonly what: string;
  readonly measured: number;
  readonly atMost: number;
}

/** Prints them, and makes the command fail if one is missed. */
export function reportTargets(targets: readonly Target[]): void {
  const isMet = ({ measured, atMost }: Target): boolean => measured <= atMost;
  const rows = targets.map((one) => [one.what, figure(one.measured), figure(one.atMost), isMet(one) ? 'yes' : 'NO']);
  console.log(`\n${table(['Target', 'Measured', 'At most', 'Met'], rows)}`);
  if (!targets.every(isMet)) process.exitCode = 1;
}
