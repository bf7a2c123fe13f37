// Prometheus and promtool from the host's apt sources, since conda-forge has no promtool. They are only unpacked:
// to install the package would start a service.
import { execa } from 'execa';
import { join } from 'node:path';
import { findProgram } from '../../src/local/programs.js';
import { buildOnce, cacheEntry } from '../../src/local/setup/cache.js';

// Newer releases have promtool in a package of its own.
const UNPACK = `
  set -euo pipefail
  mkdir -p "$FOLDER"/apt/lists/partial && cd "$FOLDER"
  apt=(apt-get -qq -o Dir::State::lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt" -o APT::Sandbox::User=root)
  "\${apt[@]}" update || true
  for name in prometheus promtool; do
    [[ -e usr/bin/$name ]] || { "\${apt[@]}" download "$name" && dpkg-deb --extract "$name"_*.deb .; }
  done
  rm -r apt *.deb`;

/** Returns the path of each program. A host without apt must have them on its PATH. */
export async function installPrometheus(cache: string): Promise<string[]> {
  const programs = ['prometheus', 'promtool'];
  if (!findProgram('apt-get')) return programs.flatMap((name) => findProgram(name) ?? []);
  const folder = cacheEntry(cache, 'test-prometheus', [UNPACK]);
  await buildOnce(folder, () => execa('bash', ['-c', UNPACK], { env: { FOLDER: folder } }));
  return programs.map((name) => join(folder, 'usr', 'bin', name));
}
