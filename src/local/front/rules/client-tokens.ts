import { createHash } from 'node:crypto';
import { AwsError, forActions, type Query, type Rule } from '../call.js';
import type { FrontContext } from '../context.js';
import { stateXml } from '../records.js';
import { items, text, type Xml } from '../xml.js';

interface Use {
  readonly fingerprint: string;
  /** Absent if there was no capacity: the token is then bound to its parameters, but may be tried again. */
  readonly reply?: Xml;
}

const fingerprintOf = (params: Query): string =>
  createHash('sha256')
    .update(JSON.stringify(Object.entries(params).sort()))
    .digest('hex');

/** A repeat with the same token gets the first reply and makes nothing. Tokens are never forgotten. */
export function clientTokens({ records }: FrontContext): Rule {
  const uses = new Map<string, Use>();
  const deletedVolumes = new Set<string>();

  function replay(reply: Xml): Xml {
    if (deletedVolumes.has(text(reply, 'volumeId'))) {
      throw new AwsError('IdempotentParameterMismatch', 'The resource of this client token has been deleted.');
    }
    for (const launched of items(reply, 'instancesSet')) {
      const state = records.instances.get(text(launched, 'instanceId'))?.state ?? 'terminated';
      if (state === 'terminated') {
        throw new AwsError('IdempotentInstanceTerminated', 'The instance of this client token has been terminated.');
      }
      launched.instanceState = stateXml(state);
    }
    return reply;
  }

  const once: Rule = async (call, next) => {
    if (!call.params.ClientToken) return next(call);
    const key = `${call.caller.region} ${call.action} ${call.params.ClientToken}`;
    const fingerprint = fingerprintOf(call.params);
    const earlier = uses.get(key);
    if (earlier && earlier.fingerprint !== fingerprint) {
      throw new AwsError('IdempotentParameterMismatch', 'The client token was used with other parameters.');
    }
    if (earlier?.reply) return replay(earlier.reply);
    try {
      const reply = await next(call);
      uses.set(key, { fingerprint, reply });
      return reply;
    } catch (error) {
      if (error instanceof AwsError && error.code === 'InsufficientInstanceCapacity') uses.set(key, { fingerprint });
      throw error;
    }
  };

  return forActions({
    ...{ RunInstances: once, CreateRouteTable: once, CreateNetworkInterface: once, CreateVolume: once },
    async DeleteVolume(call, next) {
      const reply = await next(call);
      deletedVolumes.add(call.params.VolumeId ?? '');
      return reply;
    },
  });
}
