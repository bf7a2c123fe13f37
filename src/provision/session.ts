import { setMaxListeners } from 'node:events';
import { type Aws, connectAws, identifyCloud, whoAmI } from '../aws/index.js';
import { type Clock, systemClock } from '../base/clock.js';
import type { Folders } from '../base/folders.js';
import type { Progress } from '../base/progress.js';
import { targetOf } from '../config/index.js';
import type { CommandOptions } from './options.js';
import type { Place } from './reports.js';

/** One command's way to one cluster. */
export interface Session {
  readonly place: Place;
  /** Whether instances are machines here. If not, no address is ever dialled. */
  readonly boots: boolean;
  /** The ARN of the credentials. */
  readonly caller: string;
  readonly aws: Aws;
  readonly clock: Clock;
  readonly signal: AbortSignal | undefined;
  readonly progress: Progress;
  readonly folders: Folders;
  /** Closed when the command ends. */
  readonly connections: Set<{ close(): void }>;
}

export async function withSession<T>(options: CommandOptions, work: (session: Session) => Promise<T>): Promise<T> {
  const signal = options.signal && forManyListeners([options.signal]);
  const { credentials, folders, clock = systemClock, progress = () => undefined } = options;
  const target = targetOf(options.settings);
  const onCall = (text: string): void => progress({ kind: 'debug', text });
  const connection = await connectAws({ ...target, credentials, clock, onCall });
  const connections = new Set<{ close(): void }>([connection]);
  try {
    const aws = connection.aws.with({ signal });
    const { kind, boots } = await identifyCloud(connection.endpoint, signal);
    const { account, arn } = await whoAmI(aws);
    const endpoint = connection.endpoint ?? null;
    const place = { name: target.name, region: aws.region, account, endpoint, target: kind };
    return await work({ place, boots, caller: arn, aws, clock, signal, progress, folders, connections });
  } finally {
    for (const open of connections) open.close();
  }
}

/** Every call in flight listens to it, and Node warns at the eleventh listener. */
function forManyListeners(sources: AbortSignal[]): AbortSignal {
  const signal = AbortSignal.any(sources);
  setMaxListeners(0, signal);
  return signal;
}

/** The same session, which this signal also stops. */
export function alsoStoppedBy<S extends Session>(session: S, stop: AbortSignal): S {
  const signal = forManyListeners(session.signal ? [session.signal, stop] : [stop]);
  return { ...session, signal, aws: session.aws.with({ signal }) };
}

export const notice = ({ progress }: Session, text: string): void => progress({ kind: 'notice', text });

/** Such as "the cluster eu in eu-west-1 (account 123456789012)". */
export function describePlace({ name, region, account, endpoint, target }: Place): string {
  if (target === 'local') return `the cluster ${name} on this machine`;
  return `the cluster ${name} in ${region} (account ${account}${endpoint ? `, at ${endpoint}` : ''})`;
}
