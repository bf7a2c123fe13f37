/** Aborts on Ctrl-C or SIGTERM, so that a script can remove what it started. */
export function interruption(): AbortSignal {
  const stop = new AbortController();
  // Not `once`: execa ends the process itself when it finds no other listener.
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort(new Error('Stopped.')));
  return stop.signal;
}
