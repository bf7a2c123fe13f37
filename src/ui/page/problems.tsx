import type { VNode } from 'preact';
import type { Problem } from '../../reports/types.js';
import { List, Mark, Prose, Section } from './parts.js';

export function Problems({ problems }: { problems: readonly Problem[] }): VNode | null {
  if (problems.length === 0) return null;
  return (
    <div class="problems">
      <Section title="Problems" count={problems.length}>
        <List items={problems} first={3}>
          {({ code, subject, message, remedy, output }) => (
            <li key={`${code} ${subject}`}>
              <Mark of="bad" />
              <div>
                <p class="strong">{message}</p>
                <p class="muted">
                  <Prose text={remedy} />
                </p>
                {output && (
                  <details>
                    <summary>Show the log</summary>
                    <pre tabIndex={0}>{output}</pre>
                  </details>
                )}
              </div>
            </li>
          )}
        </List>
      </Section>
    </div>
  );
}
