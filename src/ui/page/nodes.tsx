import type { VNode } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { groupBy } from '../../base/collections.js';
import { type Action, type NodeRow, PHASES, type ServerRow } from '../protocol.js';
import type { Rows } from './connection.js';
import { figure } from './format.js';
import { NodeCard, UNPLACED } from './node-card.js';
import { openTarget, useRovingFocus } from './node-keys.js';
import { Command, Mark, Section } from './parts.js';
import { findNodes } from './search.js';
import { Tip } from './tip.js';
import { amend } from './view.js';

// With more nodes than this, the cards and their cells are smaller.
const MOST_ROOMY = 24;

interface NodesProps {
  readonly rows: Rows;
  readonly found: readonly ServerRow[];
  readonly search: string;
  readonly grow: Action;
}

interface Card {
  readonly key: string;
  readonly node?: NodeRow;
  readonly servers: readonly ServerRow[];
}

const minionsFirst = (a: NodeRow, b: NodeRow): number =>
  b.role.localeCompare(a.role) || (a.group ?? '').localeCompare(b.group ?? '') || a.key.localeCompare(b.key);

// Among many nodes, one in trouble could be screens away.
const URGENCY = ['bad', 'busy', 'good'];
const troubledFirst = (a: NodeRow, b: NodeRow): number =>
  URGENCY.indexOf(a.badge.tone) - URGENCY.indexOf(b.badge.tone) || minionsFirst(a, b);

/** A node that fits the search keeps all its servers. Another is shown only with those that fit. */
function cardsOf({ nodes, servers }: Rows, found: readonly ServerRow[], search: string): Card[] {
  const placeOf = ({ node }: ServerRow): string => (node !== null && nodes.has(node) ? node : UNPLACED);
  const all = groupBy(servers.values(), placeOf);
  const some = search ? groupBy(found, placeOf) : all;
  const fitting = new Set(findNodes(nodes.values(), search));
  const cards = [...nodes.values()]
    .filter((node) => fitting.has(node) || some.has(node.key))
    .sort(nodes.size > MOST_ROOMY ? troubledFirst : minionsFirst)
    .map((node) => ({ key: node.key, node, servers: some.get(node.key) ?? all.get(node.key) ?? [] }));
  const unplaced = some.get(UNPLACED);
  return unplaced ? [...cards, { key: UNPLACED, servers: unplaced }] : cards;
}

export function Nodes({ rows, found, search, grow }: NodesProps): VNode {
  const cards = useMemo(() => cardsOf(rows, found, search), [rows.nodes, rows.servers, found, search]);
  const map = useRef<HTMLDivElement>(null);
  const { stop, handlers } = useRovingFocus(
    map,
    cards.map(({ key }) => key),
  );
  const isDense = rows.nodes.size > MOST_ROOMY;
  const hasMinion = [...rows.nodes.values()].some(({ role }) => role === 'minion');
  return (
    <Section
      title="Nodes"
      count={cards.filter(({ node }) => node).length}
      aside={<Legend servers={rows.servers} search={search} />}
    >
      {isDense && <p class="caption">Nodes in trouble come first. The figures under a node are what it has free.</p>}
      <div
        ref={map}
        class={isDense ? 'map dense' : 'map'}
        role="toolbar"
        aria-label="Nodes and their servers. Move with the arrow keys, and open with Enter."
        onClick={({ target }) => openTarget(target)}
        {...handlers}
      >
        {cards.map(({ key, node, servers }) => (
          <NodeCard key={key} node={node} servers={servers} isStop={key === stop} />
        ))}
      </div>
      <Tip within={map} />
      {search && cards.length === 0 && <p class="empty">No node fits.</p>}
      {!hasMinion && (
        <div class="empty">
          <p>There is no minion to run games on.</p>
          <Command action={grow} />
        </div>
      )}
    </Section>
  );
}

function Legend({ servers, search }: { servers: Rows['servers']; search: string }): VNode {
  const byPhase = useMemo(() => groupBy(servers.values(), ({ phase }) => phase), [servers]);
  return (
    <div class="legend" role="group" aria-label="Servers by state">
      {PHASES.map((phase) => {
        const isOn = search === `is:${phase}`;
        const toggle = (): void => amend({ search: isOn ? '' : `is:${phase}` });
        return (
          <button type="button" key={phase} aria-pressed={isOn} onClick={toggle}>
            <Mark of={phase} />
            <span>{phase}</span> <b>{figure(byPhase.get(phase)?.length ?? 0)}</b>
          </button>
        );
      })}
    </div>
  );
}
