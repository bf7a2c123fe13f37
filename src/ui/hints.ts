import { shellQuote } from '../base/text.js';
import type { Cluster } from '../operations/index.js';

/** Writes commands so that they run as printed. */
export interface Hints {
  command(words: string): string;
  rewrite(text: string): string;
}

/** A kubeconfig does not pick the cluster for a command that needs AWS, so that one is given the cluster's name. */
export function hintsFor({ kubeconfig, info }: Cluster, hints: Hints): Hints {
  if (!kubeconfig || !info) return hints;
  const place = info.target === 'local' ? '--local' : `--region ${shellQuote(info.region)}`;
  return {
    rewrite: (text) => hints.rewrite(text),
    command(words) {
      const command = hints.command(words);
      return command.includes(' --kubeconfig ') ? command : `${command} --name ${shellQuote(info.name)} ${place}`;
    },
  };
}
