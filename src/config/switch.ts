/** Reads a switch as people write one in a variable or a file. */
export function readSwitch(text: string): boolean | undefined {
  if (/^(true|yes|on|1)$/i.test(text.trim())) return true;
  if (/^(false|no|off|0)$/i.test(text.trim())) return false;
  return undefined;
}
