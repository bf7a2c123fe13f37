import { connectAws, identifyCloud, whoAmI } from '../aws/index.js';
import { systemClock } from '../base/clock.js';
import type { Folders } from '../base/folders.js';
import { targetOf } from '../config/index.js';
import { alsoStoppedBy, type Holder } from '../records/holder.js';
import type { Place } from '../reports/types.js';
import type { CommandOptions } from './options.js';
import { RELEASE_SITE } from './versions/release-files.js';

/** One command's way to one cluster. */
export interface Session extends Holder {
  readonly place: Place;
  /** Whether instances are machines here. If not, no address is ever dialled. */
  readonly boots: boolean;
  /** Whether it is an emulator without our front. */
  readonly isBare?: boolean;
  /** Whether it is a local cloud that the first release started. */
  readonly isOlderCloud?: boolean;
  readonly folders: Folders;
  /** Where Kubernetes' release files are. The local cloud has none, and only its own versions. */
  readonly releaseSite?: string;
  /** Closed when the command ends. */
  readonly connections: Set<{ close(): void }>;
}

export async function withSession<T>(options: CommandOptions, work: (session: Session) => Promise<T>): Promise<T> {
  const { signal, credentials, login, folders, clock = systemClock, progress = () => undefined } = options;
  const target = targetOf(options.settings);
  const onCall = (text: string): void => progress({ kind: 'debug', text });
  const connection = await connectAws({ ...target, credentials, login, clock, onCall });
  const connections = new Set<{ close(): void }>([connection]);
  const profile = connection.profileOverKeys;
  // Every command says so, since one that finds nothing in this account has no plan to say it in.
  if (profile) progress({ kind: 'notice', text: bothLogins(profile) });
  try {
    const aws = connection.aws.with({ signal });
    const { kind, boots, isBare, isOlderCloud } = await identifyCloud(connection.endpoint, signal);
    const { account, arn } = await whoAmI(aws);
    const endpoint = connection.endpoint ?? null;
    const place = {
      name: target.name,
      region: aws.region,
      account,
      endpoint,
      target: kind,
      ...(profile && { profile }),
    };
    const session = { place, boots, caller: arn, aws, clock, signal: undefined, progress, folders, connections };
    const releaseSite = options.releaseSite ?? (target.local || kind === 'local' ? undefined : RELEASE_SITE);
    return await work(alsoStoppedBy<Session>({ ...session, isBare, isOlderCloud, releaseSite }, signal));
  } finally {
    for (const open of connections) open.close();
  }
}

const bothLogins = (profile: string): string =>
  `AWS_PROFILE and AWS_ACCESS_KEY_ID are both set. This command uses the profile ${profile}, where the AWS CLI would ` +
  "use the keys, which may be another account's. To use the keys, unset AWS_PROFILE.";

export const notice = ({ progress }: Session, text: string): void => progress({ kind: 'notice', text });

/** Such as "the cluster eu in eu-west-1 (account 123456789012)". */
export function describePlace({ name, region, account, endpoint, target, profile }: Place): string {
  if (target === 'local') return `the cluster ${name} on this machine`;
  const details = [`account ${account}`, profile && `by the profile ${profile}`, endpoint && `at ${endpoint}`];
  return `the cluster ${name} in ${region} (${details.filter(Boolean).join(', ')})`;
}
