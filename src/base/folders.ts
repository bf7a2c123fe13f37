import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';

export interface Folders {
  /** Kubeconfig files and local clusters. */
  readonly state: string;
  /** What can be fetched or built again, such as the local machine image. */
  readonly cache: string;
}

/** `KUBE_UP_HOME`, else the XDG folders. `KUBE_UP_CACHE` lets several homes share one cache. */
export function foldersFrom(env: NodeJS.ProcessEnv): Folders {
  const home = env.KUBE_UP_HOME ? resolve(env.KUBE_UP_HOME) : undefined;
  const xdg = (given: string | undefined, ...fallback: string[]): string =>
    join(given && isAbsolute(given) ? given : join(env.HOME ?? homedir(), ...fallback), 'kube-up');
  const cache = home ? join(home, 'cache') : xdg(env.XDG_CACHE_HOME, '.cache');
  return {
    state: home ?? xdg(env.XDG_STATE_HOME, '.local', 'state'),
    cache: env.KUBE_UP_CACHE ? resolve(env.KUBE_UP_CACHE) : cache,
  };
}
