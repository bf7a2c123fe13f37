import type { Command } from '../command.js';
import { table } from '../views/table.js';

export const settings: Command<'settings'> = {
  name: 'settings',
  summary: 'show each setting that up would use, and where it came from',
  takesSettings: true,
  flags: { schema: { about: 'print the JSON Schema of kube-up.yaml, for editors' } },
  async run(session) {
    if (session.flags.isOn('schema')) {
      const schema = (await import('../../config/schema.js')).settingsJsonSchema();
      process.stdout.write(`${JSON.stringify(schema, null, 2)}\n`);
      return;
    }
    const { explainSettings, readStored } = await import('../../operations/index.js');
    const explained = explainSettings(session.settings, session.sources, await readStored(session));
    session.print({ settings: explained }, () =>
      table(session.paint, Object.entries(explained), {
        SETTING: ([key]) => key,
        FROM: ([, { from }]) => from,
        VALUE: ([, { value }]) => written(value),
      }),
    );
  },
};

/** Roughly as a flag takes it. */
function written(value: unknown): string {
  if (typeof value !== 'object') return `${value as string | number | boolean}`;
  if (Array.isArray(value))
    return value.map((item) => (typeof item === 'object' ? `{${written(item)}}` : written(item))).join(',');
  const entries = Object.entries(value ?? {}).map(([key, inner]) => [key, written(inner)]);
  return entries.flatMap(([key, text]) => (text ? [`${key}=${text}`] : [])).join(' ');
}
