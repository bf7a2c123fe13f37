// Writes x_pb.ts beside each x.proto under src/. The generator is large, so npx fetches it and the output is checked in.
import { execa } from 'execa';

const TOOLS = ['@bufbuild/buf@1.76.0', '@bufbuild/protoc-gen-es@2.13.0'];

const template = {
  version: 'v2',
  plugins: [{ local: 'protoc-gen-es', out: 'src', opt: ['target=ts', 'import_extension=js'] }],
};

await execa(
  'npx',
  [
    '--yes',
    ...TOOLS.map((tool) => `--package=${tool}`),
    'buf',
    'generate',
    'src',
    '--template',
    JSON.stringify(template),
  ],
  { stdio: 'inherit' },
);
