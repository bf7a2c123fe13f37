// What AWS holds of a cluster's links: their record, and the rules that admit the other clusters' masters.
import { isDeepStrictEqual } from 'node:util';
import * as cloud from '../../aws/index.js';
import { UsageError } from '../../base/errors.js';
import { isMaster, ownedBy, tagsFor } from '../../machines/index.js';
import { formatRecord } from '../../records/schemas.js';
import { Store } from '../../records/store.js';
import type { LinkFacts, StoredLinks } from '../../reports/links.js';
import type { Place } from '../../reports/types.js';
import { attachedAddresses } from '../masters/slots.js';
import { compareLinkRules } from '../network/rules.js';
import type { CommandOptions } from '../options.js';
import { relockFor } from '../relock.js';
import { withSession } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import { existingRecord } from '../survey/survey.js';

// Each entry must still fit when both of its clusters have three masters.
const SPARE_BYTES = 100;

const countOf = ({ outgoing, incoming }: StoredLinks): number => outgoing.length + incoming.length;

export interface LinkSite extends LinkFacts {
  readonly place: Place;
  readonly exists: boolean;
}

export function readLinkSite(options: CommandOptions): Promise<LinkSite> {
  return withSession(options, async ({ aws, place }) => {
    const [store, found] = await Promise.all([
      Store.read(aws, place.name),
      cloud.findAddresses(aws, ownedBy(place.name)),
    ]);
    store.refuseDamage();
    const addresses = attachedAddresses(found).map(({ publicIp }) => publicIp);
    return { place, exists: store.cluster !== undefined, links: store.links, addresses };
  });
}

/** The rules go first: a record that asked for one which EC2 refuses would fail every later `up`. */
export function changeLinks(options: CommandOptions, update: (links: StoredLinks) => StoredLinks): Promise<void> {
  return withSession(options, async (session) => {
    const { name } = session.place;
    const first = await Store.read(session.aws, name);
    const { tags } = existingRecord(session, first).settings;
    const relock = relockFor({ command: 'link', tags, withinMs: cloud.FAULT_PATIENCE_MS }, first);
    await relock(session, async ({ aws }, store) => {
      const [before, after] = [store.links, update(store.links)];
      const bytes = Buffer.byteLength(formatRecord(after)) + countOf(after) * SPARE_BYTES;
      if (countOf(after) > countOf(before) && bytes > cloud.PARAMETER_BYTES) {
        throw new UsageError(`The record of the cluster ${name} has no room for another link.`, {
          remedy: 'Remove one that you no longer need with `kube-up unlink NAME`.',
        });
      }
      const settings = storedSettingsOf(session, store);
      for (const { id, rules } of (await cloud.findSecurityGroups(aws, ownedBy(name))).filter(isMaster)) {
        const { add, remove } = compareLinkRules(settings, [before.incoming, after.incoming], rules);
        await cloud.removeRules(aws, id, remove);
        await cloud.addRules(aws, id, add);
      }
      if (!isDeepStrictEqual(before, after)) await store.save('links', after, tagsFor(settings));
    });
  });
}
