// Bundles the CLI, the library and the two programs that run in the cluster into dist/.
import { build, type BuildOptions } from 'esbuild';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { gzipSync } from 'node:zlib';

const CONFIG_MAP_LIMIT = 1024 * 1024;

const COMMON: BuildOptions = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  format: 'esm',
  // The AWS SDK's ES modules shake to a fraction of its CommonJS ones.
  mainFields: ['module', 'main'],
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: 'warning',
};

async function buildPackage(): Promise<void> {
  const entries = { cli: 'src/cli/main.ts', index: 'src/index.ts', 'local-cloud': 'src/local/main.ts' };
  await build({
    ...COMMON,
    entryPoints: Object.fromEntries(Object.entries(entries).filter(([, path]) => existsSync(path))),
    outdir: 'dist',
    splitting: true,
    chunkNames: 'chunks/[name]-[hash]',
  });
}

async function buildClusterBundle(program: 'controller' | 'agent'): Promise<void> {
  if (!existsSync(`src/${program}/main.ts`)) return;
  const { outputFiles } = await build({ ...COMMON, entryPoints: [`src/${program}/main.ts`], write: false });
  const bundle = gzipSync(outputFiles.map((file) => file.text).join(''), { level: 9 });
  if (bundle.length > CONFIG_MAP_LIMIT) {
    throw new Error(`The ${program} bundle is ${bundle.length} bytes, and a ConfigMap holds ${CONFIG_MAP_LIMIT}.`);
  }
  await writeFile(`dist/bundles/${program}.mjs.gz`, bundle);
}

await rm('dist', { recursive: true, force: true });
await mkdir('dist/bundles', { recursive: true });
await Promise.all([buildPackage(), buildClusterBundle('controller'), buildClusterBundle('agent')]);
