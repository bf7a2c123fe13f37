import { build } from 'esbuild';

/** Bundles the live page for a browser. Returns the files that went in. */
export async function buildPage(): Promise<string[]> {
  const { metafile } = await build({
    entryPoints: ['main.tsx', 'style.css', 'index.html', 'icon.svg'].map((name) => `src/ui/page/${name}`),
    outdir: 'dist/ui',
    loader: { '.html': 'copy', '.svg': 'copy' },
    metafile: true,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    logLevel: 'warning',
  });
  return Object.keys(metafile.inputs);
}
