import type { WatchEvent } from './api.js';
import { KubeApiError, type Status } from './errors.js';

/** Turns the text of a watch, cut anywhere, into its events. An ERROR event is thrown. */
export function watchDecoder<T>(onEvent: (event: WatchEvent<T>) => void): (text: string) => void {
  let unfinished = '';
  return (text) => {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      if (line.trim() === '') continue;
      const event = JSON.parse(line) as WatchEvent<T> | { type: 'ERROR'; object: Status };
      if (event.type === 'ERROR') throw new KubeApiError(event.object);
      onEvent(event);
    }
  };
}
