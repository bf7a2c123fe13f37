// The roles and instance profiles that the emulator has stored, and how late the other services learn of them.
import { type Call, type Caller, isChanging, isInspector, type Query, signedFor } from '../call.js';
import type { FrontContext } from '../context.js';
import type { Upstream } from '../upstream.js';
import { FORM, readError } from '../wire.js';
import { child, parseXml, text, type Xml } from '../xml.js';

export interface Role {
  /** A role that is made again under its old name has another. */
  readonly id: string;
  readonly name: string;
  readonly arn: string;
}

interface Rights {
  readonly roleId: string | undefined;
  readonly policies: readonly unknown[];
}

const membersOf = (node: Xml, name: string): (Xml | string)[] => [child(node, name).member ?? []].flat();

/** AWS sends a document URL-encoded, and some emulators do not. */
const documentIn = (sent: string): unknown => JSON.parse(sent.trim().startsWith('{') ? sent : decodeURIComponent(sent));

export class Directory {
  /** By role name. */
  private readonly rights = new Map<string, { readonly rights: Promise<Rights>; readonly until: number }>();
  /** By profile name. */
  private readonly profileKnownAt = new Map<string, number>();

  constructor(
    private readonly context: FrontContext,
    private readonly send: Upstream['send'],
  ) {}

  /** Lets a call to IAM act. What it changes reaches EC2 and SSM only after the front's delay. */
  async through<T>(call: Call, act: () => Promise<T>): Promise<T> {
    if (!isChanging(call)) return act();
    const { clock, delays } = this.context;
    const delayMs = isInspector(call) ? 0 : delays.visibleAfterMs;
    const { RoleName, InstanceProfileName } = call.params as Query;
    if (RoleName) await this.rightsOf(call.caller, RoleName);
    const reply = await act();
    if (InstanceProfileName) this.profileKnownAt.set(InstanceProfileName, clock.now() + delayMs);
    for (const [name, { rights, until }] of this.rights) {
      // A call that names no role may have changed a managed policy of any.
      const isTouched = RoleName === undefined || RoleName === name;
      if (isTouched) this.rights.set(name, { rights, until: Math.min(until, clock.now() + delayMs) });
    }
    return reply;
  }

  async isKnownToEc2(call: Call, profile: string): Promise<boolean> {
    const knownAt = this.profileKnownAt.get(profile) ?? -Infinity;
    if (this.context.clock.now() < knownAt && !isInspector(call)) return false;
    return (await this.ask(call.caller, 'GetInstanceProfile', { InstanceProfileName: profile })) !== undefined;
  }

  /** With an id, a later profile of the same name does not count. */
  async roleIn(caller: Caller, InstanceProfileName: string, id?: string): Promise<Role | undefined> {
    const reply = await this.ask(caller, 'GetInstanceProfile', { InstanceProfileName });
    const profile = child(reply ?? {}, 'InstanceProfile');
    const [role] = membersOf(profile, 'Roles');
    if (typeof role !== 'object' || (id && id !== text(profile, 'InstanceProfileId'))) return undefined;
    return { id: text(role, 'RoleId'), name: text(role, 'RoleName'), arn: text(role, 'Arn') };
  }

  rightsOf(caller: Caller, name: string): Promise<Rights> {
    const known = this.rights.get(name);
    if (known && this.context.clock.now() < known.until) return known.rights;
    const rights = this.readRights(caller, name);
    this.rights.set(name, { rights, until: Infinity });
    rights.catch(() => this.rights.delete(name));
    return rights;
  }

  private async readRights(caller: Caller, RoleName: string): Promise<Rights> {
    const ask = async (action: string, params: Record<string, string>): Promise<Xml> =>
      (await this.ask(caller, action, params)) ?? {};
    const roleId = text(await ask('GetRole', { RoleName }), 'Role', 'RoleId');
    if (!roleId) return { roleId: undefined, policies: [] };
    const inline = membersOf(await ask('ListRolePolicies', { RoleName }), 'PolicyNames').map(async (name) =>
      text(await ask('GetRolePolicy', { RoleName, PolicyName: name as string }), 'PolicyDocument'),
    );
    const attached = membersOf(await ask('ListAttachedRolePolicies', { RoleName }), 'AttachedPolicies');
    const managed = attached.map(async (policy) => {
      const PolicyArn = text(policy as Xml, 'PolicyArn');
      const VersionId = text(await ask('GetPolicy', { PolicyArn }), 'Policy', 'DefaultVersionId');
      return text(await ask('GetPolicyVersion', { PolicyArn, VersionId }), 'PolicyVersion', 'Document');
    });
    return { roleId, policies: (await Promise.all([...inline, ...managed])).filter(Boolean).map(documentIn) };
  }

  /** Nothing, if there is no such entity. */
  private async ask(caller: Caller, Action: string, params: Record<string, string>): Promise<Xml | undefined> {
    const reply = await this.send(
      { authorization: signedFor('iam', caller), 'content-type': FORM },
      new URLSearchParams({ Action, Version: '2010-05-08', ...params }).toString(),
    );
    if (reply.status < 300) return child(parseXml(reply.body.toString()), `${Action}Result`);
    const error = readError(reply);
    if (error.code === 'NoSuchEntity') return undefined;
    throw error;
  }
}
