const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 } as const;

export type Paint = (style: keyof typeof CODES, text: string) => string;

export interface Screen extends NodeJS.WritableStream {
  readonly isTTY?: boolean;
  readonly columns?: number;
  readonly rows?: number;
}

const isTerminal = (screen: Screen, env: NodeJS.ProcessEnv): boolean => Boolean(screen.isTTY) && env.TERM !== 'dumb';

export const isCi = ({ CI }: NodeJS.ProcessEnv): boolean => Boolean(CI) && CI !== 'false';

/** Whether lines may be drawn again. Some CI services give a terminal, but keep every redraw in their log. */
export const isLive = (screen: Screen, env: NodeJS.ProcessEnv): boolean =>
  isTerminal(screen, env) && Boolean(screen.columns) && !isCi(env);

export function paintFor(screen: Screen, env: NodeJS.ProcessEnv): Paint {
  const coloured = isTerminal(screen, env) && !env.NO_COLOR;
  return (style, text) => (coloured && text ? `\x1b[${CODES[style]}m${text}\x1b[0m` : text);
}

/** Text from a cluster or a console must not steer the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, '');

/** The same value to a program. JSON leaves the control characters above ASCII's as they are, and terminals obey them. */
export const printableJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, null, indent).replace(/[\x7f-\x9f]/g, (code) => `\\u00${code.charCodeAt(0).toString(16)}`);
