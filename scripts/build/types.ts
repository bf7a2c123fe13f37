// Writes the declarations that src/index.ts reaches, and no others.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import ts from 'typescript';

const ENTRY = resolve('src/index.ts');

const program = ts.createProgram([ENTRY], {
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.NodeNext,
  types: ['node'],
  strict: true,
  declaration: true,
  emitDeclarationOnly: true,
  noCheck: true,
});

function declarationOf(path: string): string {
  let declaration = '';
  const source = program.getSourceFile(path);
  if (!source) throw new Error(`${path} is not part of the library.`);
  program.emit(source, (_name, text) => (declaration = text));
  return declaration;
}

const reached = new Set([ENTRY]);
for (const path of reached) {
  const declaration = declarationOf(path);
  const output = join('dist/types', relative('src', path).replace(/\.ts$/, '.d.ts'));
  mkdirSync(dirname(output), { recursive: true });
  writeFileSync(output, declaration);
  for (const { fileName } of ts.preProcessFile(declaration).importedFiles) {
    if (fileName.startsWith('.')) reached.add(resolve(dirname(path), fileName.replace(/\.js$/, '.ts')));
    // Our dependencies are bundled, so a user's compiler would not find their types.
    else if (!fileName.startsWith('node:')) throw new Error(`The public types reach ${fileName} through ${path}.`);
  }
}
