// Bundles the CLI, the library, the live page and the programs that run in the cluster into dist/.
import { build, type BuildOptions, type Plugin } from 'esbuild';
import { execFileSync } from 'node:child_process';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import type { Program } from '../src/install/bundles.js';
import { embeddedTemplates } from './build/embedded-templates.js';
import { licencesOf } from './build/licences.js';
import { buildPage } from './build/page.js';

const CONFIG_MAP_LIMIT = 1024 * 1024;

const COMMON = {
  metafile: true,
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
} satisfies BuildOptions;

/** It is CommonJS, so esbuild would keep it even in a program that never parses YAML. */
const yamlOnlyIfUsed: Plugin = {
  name: 'yaml-only-if-used',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^yaml$/ }, () => ({
      path: fileURLToPath(import.meta.resolve('yaml')),
      sideEffects: false,
    })),
};

/** Like the next, returns the files that went in. */
async function buildPackage(): Promise<string[]> {
  const { metafile } = await build({
    ...COMMON,
    entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts', 'local-cloud': 'src/local/main.ts' },
    outdir: 'dist',
    splitting: true,
    chunkNames: 'chunks/[name]-[hash]',
  });
  return Object.keys(metafile.inputs);
}

async function buildClusterBundle(program: Program): Promise<string[]> {
  const { outputFiles, metafile } = await build({
    ...COMMON,
    entryPoints: [`src/${program}/main.ts`],
    plugins: [yamlOnlyIfUsed, ...(program === 'scaler' ? [embeddedTemplates] : [])],
    write: false,
  });
  const bundle = gzipSync(outputFiles.map((file) => file.text).join(''), { level: 9 });
  if (bundle.length > CONFIG_MAP_LIMIT) {
    throw new Error(`The ${program} bundle is ${bundle.length} bytes, and a ConfigMap holds ${CONFIG_MAP_LIMIT}.`);
  }
  await writeFile(`dist/bundles/${program}.mjs.gz`, bundle);
  return Object.keys(metafile.inputs);
}

await rm('dist', { recursive: true, force: true });
await mkdir('dist/bundles', { recursive: true });
const inputs = await Promise.all([
  buildPackage(),
  buildPage(),
  ...(['controller', 'agent', 'scaler', 'backup', 'ping'] as const).map(buildClusterBundle),
]);
await writeFile('dist/THIRD-PARTY-LICENCES.txt', licencesOf(inputs.flat()));

// The CLI prints these in place of loading its parser, which takes as long as Node's own start.
for (const name of ['help', 'version']) {
  await writeFile(`dist/${name}.txt`, execFileSync(process.execPath, ['dist/cli.js', `--${name}`]));
}
