import type { VNode } from 'preact';
import type { Staleness } from '../protocol.js';
import type { PageState } from './connection.js';
import { timeOf } from './format.js';
import { Prose } from './parts.js';

const WHY = {
  lost: '`kube-up ui` has stopped, or does not answer. This page goes on once it runs again.',
  locked: '`kube-up ui` was started again with another key. Paste the link that it printed.',
};

export function stalenessOf({ link, heardAt, summary }: PageState): Staleness | null {
  const stale = summary?.stale ?? null;
  return link === 'lost' || link === 'locked' ? { since: stale?.since ?? heardAt, why: WHY[link] } : stale;
}

export const StaleBanner = ({ stale }: { stale: Staleness | null }): VNode | null =>
  stale && (
    <p class="banner" role="alert">
      <strong>This data is stale, as of {timeOf(stale.since)}.</strong> <Prose text={stale.why} />
    </p>
  );
