// Tests run in a network namespace with no route out, so that no mistake can reach a real address.
import { execa } from 'execa';

export interface Isolation {
  /** What to put before a command to run it in a new namespace. Empty when this host has no way to. */
  readonly prefix: readonly string[];
  readonly hasRoot: boolean;
  readonly obstacle?: string;
}

// An API server will not call a webhook on a loopback address, so the namespace has one more.
const ENTER = ['sh', '-c', 'ip link set lo up && ip address add 10.254.254.1/32 dev lo && exec "$@"', 'offline'];

const WAYS: readonly Isolation[] = [
  { prefix: ['unshare', '--net', ...ENTER], hasRoot: true },
  { prefix: ['sudo', '--preserve-env', 'unshare', '--net', ...ENTER], hasRoot: true },
  { prefix: ['unshare', '--user', '--map-root-user', '--net', ...ENTER], hasRoot: false },
];

/** The first way that works here. Sudo is tried only when root is wanted. */
export async function findIsolation(wantsRoot: boolean): Promise<Isolation> {
  if (process.platform !== 'linux') return { prefix: [], hasRoot: false, obstacle: 'it needs Linux' };
  for (const way of WAYS) {
    const [program = '', ...args] = way.prefix;
    if (program === 'sudo' && !wantsRoot) continue;
    if (!(await execa(program, [...args, 'true'], { reject: false })).failed) return way;
  }
  return { prefix: [], hasRoot: false, obstacle: 'it needs a network namespace: `unshare --net` and `ip` must work' };
}

/** Runs a command there with dummy credentials, and says whether it passed. */
export async function runOffline(
  { prefix }: Isolation,
  command: readonly string[],
  variables: Record<string, string>,
): Promise<boolean> {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(AWS_|KUBE_UP_|KUBECONFIG$)/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
    AWS_CONFIG_FILE: '/nonexistent',
    AWS_SHARED_CREDENTIALS_FILE: '/nonexistent',
    ...variables,
  };
  // Sudo resets PATH whatever it is told.
  const keepPath = prefix.length > 0 ? ['env', `PATH=${variables.PATH ?? process.env.PATH}`] : [];
  const [program = '', ...args] = [...prefix, ...keepPath, ...command];
  return !(await execa(program, args, { env, extendEnv: false, stdio: 'inherit', reject: false })).failed;
}
