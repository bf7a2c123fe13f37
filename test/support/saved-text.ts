const utf16 = (text: string) => Buffer.from(text, 'utf16le');

/** The ways in which editors and shells save one and the same text. */
export const SAVED_AS = Object.entries({
  'plain UTF-8': (text: string) => Buffer.from(text),
  'UTF-8 with a BOM': (text: string) => Buffer.from(`\uFEFF${text}`),
  'UTF-16 LE with CRLF': (text: string) => utf16(`\uFEFF${text.replaceAll('\n', '\r\n')}`),
  'UTF-16 BE': (text: string) => utf16(`\uFEFF${text}`).swap16(),
  'UTF-16 with no BOM': utf16,
  CRLF: (text: string) => Buffer.from(text.replaceAll('\n', '\r\n')),
  CR: (text: string) => Buffer.from(text.replaceAll('\n', '\r')),
  'trailing spaces': (text: string) => Buffer.from(text.replaceAll('\n', ' \t \n')),
  'no last line feed': (text: string) => Buffer.from(text.trimEnd()),
  'a Latin-1 comment': (text: string) => Buffer.concat([Buffer.from('# café\n', 'latin1'), Buffer.from(text)]),
}).map(([form, save]) => ({ form, save }));
