/** `1 minion`, `2 minions`; `2 matches` with the plural given. */
export function counted(amount: number, one: string, many = `${one}s`): string {
  return `${amount} ${amount === 1 ? one : many}`;
}

/** `a and b`, or `a, b, c and 2 more`. Each is named once. */
export function listed(names: Iterable<string>, most = 3): string {
  const all = [...new Set(names)];
  const more = all.length > most ? [`${all.length - most} more`] : [];
  return new Intl.ListFormat('en-GB').format([...all.slice(0, most), ...more]);
}

/** `a, b`, or `a, b, c, …`: for where the number has been said. */
export const firstFew = (names: readonly string[], most = 3): string =>
  [...names.slice(0, most), ...(names.length > most ? ['…'] : [])].join(', ');

export function lastLines(text: string, lines: number): string {
  return text.trimEnd().split(/\r?\n/).slice(-lines).join('\n');
}

/** One word for a POSIX shell, whatever the text holds. */
export function shellQuote(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** For a TextDecoder, which cannot tell. With no byte order mark, an ASCII character's zero byte gives UTF-16 away. */
export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return 'utf-8';
}
