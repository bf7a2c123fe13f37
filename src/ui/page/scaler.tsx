import type { VNode } from 'preact';
import type { Summary } from '../protocol.js';
import { timeOf } from './format.js';
import { Command, List, Section } from './parts.js';

export function Scaler({ summary: { scaler, actions } }: { summary: Summary }): VNode {
  if (!scaler) {
    return (
      <Section title="Scaler">
        <div class="empty">
          <p>The minions do not scale themselves.</p>
          <Command action={actions.autoscale} />
        </div>
      </Section>
    );
  }
  return (
    <Section title="Scaler">
      {scaler.groups.length + scaler.decisions.length === 0 && <p class="empty">It has yet to report.</p>}
      {scaler.groups.map((text) => (
        <p class="group" key={text}>
          {text}
        </p>
      ))}
      <List items={scaler.decisions.toReversed()} first={3}>
        {({ at, message }) => (
          <li class="dated" key={`${at} ${message}`}>
            <time class="muted">{timeOf(at)}</time>
            <p>{message}</p>
          </li>
        )}
      </List>
    </Section>
  );
}
