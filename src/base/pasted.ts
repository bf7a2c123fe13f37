// What a web page, a chat or a word processor leaves in pasted YAML.

export const STRAY_CHARACTER = /^[\u00a0\u200b\u2018\u201c]|[\u00a0\u200b]$|:\u00a0/;
export const STRAY = ['this holds a curly quote or an invisible space.', 'Type the line again.'] as const;

/** Why this line could not be read, if it was pasted from there. */
export function pasteFaultIn(line: string): readonly [cause: string, remedy: string] | undefined {
  if (line.startsWith('```')) return ['this is a Markdown fence.', 'Delete the line.'];
  return STRAY_CHARACTER.test(line) ? STRAY : undefined;
}
