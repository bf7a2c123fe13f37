import type { VNode } from 'preact';
import type { Summary } from '../protocol.js';
import { Command } from './parts.js';

/** For a cluster with no fleet and no server. */
export const Welcome = ({ actions }: { actions: Summary['actions'] }): VNode => (
  <section class="welcome" aria-label="No games yet">
    <img src="/icon.svg" alt="" width={40} height={40} />
    <h2>No games yet</h2>
    <p class="muted">Deploy a fleet, and each of its servers will appear as a cell on its node.</p>
    <div>
      <Command action={actions.apply} />
      <Command action={actions.example} />
    </div>
  </section>
);
