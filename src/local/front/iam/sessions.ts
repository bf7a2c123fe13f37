// The keys that instances get for their roles, and the judgement of each call that is signed with them.
import { randomBytes } from 'node:crypto';
import { HOUR } from '../../../base/clock.js';
import type { RoleCredentials } from '../../datacenter.js';
import { type AwsError, type Call, ec2Call } from '../call.js';
import type { FrontContext } from '../context.js';
import { where } from '../query.js';
import { isLive } from '../records.js';
import { denied, expired, unknownKey } from '../refusals.js';
import { items, text, type Xml } from '../xml.js';
import { accessesOf, type Tags } from './accesses.js';
import type { Directory, Role } from './directory.js';
import { isAllowed } from './policy.js';

const KEY_PREFIX = 'ASIAROLE';
const KEYS_LAST_MS = 6 * HOUR;
const RENEWED_WITHIN_MS = HOUR;

export interface RoleSession {
  readonly role: Role;
  readonly instanceId: string;
  readonly credentials: RoleCredentials;
}

const accountOf = ({ arn }: Role): string => arn.split(':')[4] ?? '';

/** The answer to GetCallerIdentity. */
export const identityOf = ({ role, instanceId }: RoleSession): Xml => ({
  Account: accountOf(role),
  Arn: `arn:aws:sts::${accountOf(role)}:assumed-role/${role.name}/${instanceId}`,
  UserId: `${role.id}:${instanceId}`,
});

export class RoleSessions {
  /** By access key id. As on AWS, keys outlive their instance and its association. */
  private readonly sessions = new Map<string, RoleSession>();

  constructor(
    private readonly context: FrontContext,
    readonly directory: Directory,
  ) {}

  of({ caller }: Call): RoleSession | undefined {
    return this.sessions.get(caller.accessKeyId);
  }

  /** Nothing, unless the instance runs and has a profile with a role. */
  async credentialsOf(instanceId: string): Promise<RoleCredentials | undefined> {
    const role = await this.roleOf(instanceId);
    if (!role) return undefined;
    const now = this.context.clock.now();
    const isCurrent = (session: RoleSession): boolean =>
      session.instanceId === instanceId &&
      session.role.id === role.id &&
      now < session.credentials.expiration.getTime() - RENEWED_WITHIN_MS;
    const current = [...this.sessions.values()].find(isCurrent);
    if (current) return current.credentials;
    const credentials = {
      role: role.name,
      // The front checks no signature, so it is the id that must be hard to guess.
      accessKeyId: KEY_PREFIX + randomBytes(16).toString('hex').toUpperCase(),
      secretAccessKey: randomBytes(30).toString('base64'),
      sessionToken: randomBytes(60).toString('base64'),
      expiration: new Date(now + KEYS_LAST_MS),
    };
    this.sessions.set(credentials.accessKeyId, { role, instanceId, credentials });
    return credentials;
  }

  /** Throws if the call is a role's and that role may not make it. Any other key is an operator's, where one may be. */
  async judge(call: Call, { onlyRoles }: { onlyRoles: boolean }): Promise<void> {
    const { caller } = call;
    const session = this.of(call);
    if (!session) {
      if (onlyRoles || caller.accessKeyId.startsWith(KEY_PREFIX)) throw unknownKey(call);
      return;
    }
    if (this.context.clock.now() >= session.credentials.expiration.getTime()) throw expired(call);
    const { roleId } = await this.directory.rightsOf(caller, session.role.name);
    if (roleId !== session.role.id) throw unknownKey(call);
    // AWS answers these whatever the policy says. The second is then judged key by key.
    if (call.action === 'GetCallerIdentity' || call.action === 'DeleteObjects') return;
    const refusal = await this.refusalOf(call);
    if (refusal) throw refusal;
  }

  /** Nothing, if the call is an operator's or the role's policies allow it. */
  async refusalOf(call: Call): Promise<AwsError | undefined> {
    const { caller } = call;
    const session = this.of(call);
    if (!session) return undefined;
    const { policies } = await this.directory.rightsOf(caller, session.role.name);
    const accesses = await accessesOf(call, {
      id: accountOf(session.role),
      tagsOf: (id) => this.tagsOf(call, id),
      roleIn: async (profile) => (await this.directory.roleIn(caller, profile))?.arn,
    });
    const refused = accesses.find((access) => !isAllowed(policies, access));
    return refused && denied(call, `${refused.action} on resource: ${refused.resource ?? '*'}`);
  }

  private async roleOf(instanceId: string): Promise<Role | undefined> {
    const { records, emulator } = this.context;
    const instance = records.instances.get(instanceId);
    if (!instance || !isLive(instance)) return undefined;
    const { caller } = instance;
    const asked = ec2Call(caller, 'DescribeIamInstanceProfileAssociations', where('instance-id', instanceId));
    const [association = {}] = items(await emulator(asked), 'iamInstanceProfileAssociationSet');
    const profile = text(association, 'iamInstanceProfile', 'arn').split('/').at(-1);
    return profile ? this.directory.roleIn(caller, profile, text(association, 'iamInstanceProfile', 'id')) : undefined;
  }

  private async tagsOf({ caller }: Call, id: string): Promise<Tags> {
    const reply = await this.context.emulator(ec2Call(caller, 'DescribeTags', where('resource-id', id)));
    return Object.fromEntries(items(reply, 'tagSet').map((tag) => [text(tag, 'key'), text(tag, 'value')]));
  }
}
