// Stands in for Debian's archive and Kubernetes' downloads, so that a bare machine can boot with no way out.
import { execa } from 'execa';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { foldersFrom } from '../../src/base/folders.js';
import type { WorkContext } from '../../src/local/context.js';
import { condaEnvironment } from '../../src/local/index.js';
import { isRoot } from '../../src/local/root.js';
import { buildOnce, cacheEntry } from '../../src/local/setup/cache.js';
import { KUBERNETES, machineImage } from '../../src/local/setup/image.js';
import { BOOT_VERSIONS, type BootVersions } from '../../src/machines/boot/versions.js';

/** What the boot script installs on a machine that has none of it. */
export const BOOT_PACKAGES = [
  ...['containerd', 'runc', 'containernetworking-plugins', 'iptables', 'nftables', 'iproute2', 'conntrack'],
  ...['curl', 'jq', 'ca-certificates', 'procps'],
];

// With an empty package database apt fetches every dependency too. It uses the machine image's sources and keys.
const FETCH = `
  set -euo pipefail
  mkdir -p "$FOLDER"/{partial,apt/lists/partial} && cd "$FOLDER"
  $SUDO tar -C "$SYSTEM/root/etc/apt" -c sources.list trusted.gpg.d | tar -C apt -x
  apt=(apt-get -qq -o Dir::State::status=/dev/null -o Dir::State::lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt"
    -o Dir::Cache::archives="$PWD" -o Dir::Etc::sourcelist="$PWD/apt/sources.list" -o Dir::Etc::sourceparts=-
    -o Dir::Etc::trustedparts="$PWD/apt/trusted.gpg.d" -o APT::Sandbox::User=root -o Debug::NoLocking=true)
  "\${apt[@]}" update --error-on=any
  "\${apt[@]}" install --yes --download-only --no-install-recommends "$@"
  rm -r apt partial
  for file in *.deb; do
    name=\${file//%3a/.}
    [[ $name == "$file" ]] || mv "$file" "$name"
    dpkg-deb --field "$name"
    printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' "$name" "$(stat -c %s "$name")" "$(sha256sum <"$name" | cut -c-64)"
  done >Packages`;

export interface MirrorFiles {
  readonly packages: string;
  readonly programs: string;
}

/** Needs the network the first time, and the machine image before that. */
export async function installMirror(context: WorkContext): Promise<MirrorFiles> {
  const { cache } = foldersFrom(context.env);
  const { system } = machineImage(cache);
  const packages = cacheEntry(cache, 'test-mirror', [basename(system), FETCH, ...BOOT_PACKAGES]);
  const env = { FOLDER: packages, SYSTEM: system, SUDO: isRoot() ? '' : 'sudo' };
  await buildOnce(packages, () => execa('bash', ['-c', FETCH, 'fetch', ...BOOT_PACKAGES], { env }));
  return { packages, programs: await condaEnvironment(KUBERNETES, context) };
}

export async function listenOn(host: string, listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, host), 'listening');
  const close = () => server.close().closeAllConnections();
  return { url: `http://${host}:${(server.address() as AddressInfo).port}`, close };
}

export async function serveMirror({ packages, programs }: MirrorFiles, host: string) {
  const sum = async (name: string) =>
    createHash('sha256')
      .update(await readFile(join(programs, name)))
      .digest('hex');
  const sums = { kubeadm: await sum('kubeadm'), kubelet: await sum('kubelet'), kubectl: await sum('kubectl') };
  const { checksums, kubernetes } = BOOT_VERSIONS;
  const versions: BootVersions = {
    ...BOOT_VERSIONS,
    checksums: { ...checksums, amd64: { ...checksums.amd64, ...sums } },
  };

  const folders = { '/debian/': packages, [`/release/${kubernetes}/bin/linux/amd64/`]: programs };
  const server = await listenOn(host, ({ url = '' }, response) => {
    const folder = Object.entries(folders).find(([path]) => url.startsWith(path))?.[1];
    const file = folder && join(folder, basename(decodeURIComponent(url)));
    if (file && existsSync(file)) createReadStream(file).pipe(response);
    else response.writeHead(404).end();
  });
  return { ...server, versions, aptSource: `deb [trusted=yes] ${server.url}/debian ./` };
}

export type Mirror = Awaited<ReturnType<typeof serveMirror>>;
