// The library's and the commands' types, spelt out field by field, so that how they are declared is free to change.
import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'node:path';
import ts from 'typescript';
import { packagePath } from '../../../src/base/package-files.js';

// The types reach no other file. One that is missing here is reported by `typePromises`.
const SOURCES = [
  'index',
  'base/errors',
  'base/progress',
  'cli/results',
  'config/settings',
  'library/options',
  'library/functions',
  'provision/requests',
  'reports/types',
  ...readdirSync(packagePath('src', 'reports', 'types')).map((file) => `reports/types/${parse(file).name}`),
].map((name) => packagePath('src', `${name}.ts`));
const SIGNAL = 'interface AbortSignal {}';

// Following imports would read the AWS SDK's types, which takes ten times as long.
const options = { strict: true, noResolve: true, types: [], module: ts.ModuleKind.NodeNext, lib: ['lib.es5.d.ts'] };
const host = ts.createCompilerHost(options);
host.readFile = (path) => (path === 'signal.d.ts' ? SIGNAL : readFileSync(path, 'utf8'));
const program = ts.createProgram([...SOURCES, 'signal.d.ts'], options, host);
const checker = program.getTypeChecker();

/** A user's program gives us an `input`, and reads an `output`. */
type Direction = 'input' | 'output';

const isOurs = ({ declarations = [] }: ts.Symbol) =>
  declarations.every((declaration) => !declaration.getSourceFile().isDeclarationFile);
const isOptional = (field: ts.Symbol) => Boolean(field.flags & ts.SymbolFlags.Optional);
const isStructure = (type: ts.Type) =>
  type.isIntersection() || (type.flags & ts.TypeFlags.Object && (isOurs(type.symbol) || type.aliasSymbol));

function kindOf(type: ts.Type) {
  if (type.isStringLiteral()) return 'string';
  if (checker.isArrayType(type)) return 'list';
  if (type.getCallSignatures().length > 0) return 'function';
  if (isStructure(type)) return 'object';
  return type.symbol?.name ?? checker.typeToString(checker.getBaseTypeOfLiteralType(type));
}

function* typePromises(path: string, type: ts.Type, direction: Direction): Generator<string> {
  if (type.flags & ts.TypeFlags.Any) throw new Error(`The type of ${path} is unknown: add its file to SOURCES.`);
  const members = type.isUnion() ? type.types : [type];
  const kinds = [...new Set(members.map(kindOf))].sort();
  // An input may come to take more kinds of value. An output may not come to give more.
  if (direction === 'input') yield* kinds.map((kind) => `${path}: takes ${kind}`);
  else yield `${path}: is ${kinds.join(' or ')}`;
  const hasVariants = members.filter((member) => kindOf(member) === 'object').length > 1;
  for (const member of members) {
    yield* memberPromises(hasVariants ? `${path}<${variantOf(member)}>` : path, member, direction);
  }
}

/** Variants are told apart by their first field: by its value if that is fixed, and otherwise by its name. */
function variantOf(type: ts.Type) {
  const first = type.getProperties()[0]!;
  const value = checker.getTypeOfSymbol(first);
  return value.isStringLiteral() ? value.value : first.name;
}

function* memberPromises(path: string, type: ts.Type, direction: Direction): Generator<string> {
  const kind = kindOf(type);
  if (type.isStringLiteral()) yield `${path}: may be "${type.value}"`;
  if (kind === 'list' || kind === 'Promise') {
    const [inner] = checker.getTypeArguments(type as ts.TypeReference);
    yield* typePromises(kind === 'list' ? `${path}[]` : path, inner!, direction);
  }
  for (const signature of kind === 'function' ? type.getCallSignatures() : []) {
    yield* signaturePromises(path, signature, direction);
  }
  if (kind !== 'object') return;
  const fields = type.getProperties().filter(isOurs);
  const needed = fields.filter((field) => !isOptional(field)).map(({ name }) => name);
  if (direction === 'input') yield `${path}: needs ${needed.sort().join(', ') || 'no field'}`;
  for (const field of fields) yield* typePromises(`${path}.${field.name}`, checker.getTypeOfSymbol(field), direction);
  const entry = type.getStringIndexType();
  if (entry) yield* typePromises(`${path}.*`, entry, direction);
}

function* signaturePromises(path: string, signature: ts.Signature, direction: Direction) {
  const { parameters, declaration } = signature;
  const needed = declaration!.parameters.filter((one) => !checker.isOptionalParameter(one as ts.ParameterDeclaration));
  yield `${path}: needs ${needed.length} arguments`;
  for (const [n, parameter] of parameters.entries()) {
    const opposite = direction === 'input' ? 'output' : 'input';
    yield* typePromises(`${path}(${n + 1})`, checker.getTypeOfSymbol(parameter), opposite);
  }
  yield* typePromises(`${path}()`, signature.getReturnType(), direction);
}

function exportsOf(...path: string[]) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(packagePath('src', ...path))!)!;
  const isAlias = (symbol: ts.Symbol) => symbol.flags & ts.SymbolFlags.Alias;
  return checker
    .getExportsOfModule(module)
    .map((symbol) => ({ name: symbol.name, symbol: isAlias(symbol) ? checker.getAliasedSymbol(symbol) : symbol }));
}

export function* libraryPromises() {
  for (const { name, symbol } of exportsOf('index.ts')) {
    if (symbol.flags & ts.SymbolFlags.Function) {
      yield* typePromises(name, checker.getTypeOfSymbol(symbol), 'output');
      continue;
    }
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    if (symbol.flags & ts.SymbolFlags.Class) {
      yield* type.getBaseTypes()!.map((base) => `${name}: is a class that extends ${base.symbol.name}`);
      yield* typePromises(name, type, 'output');
    } else {
      // The functions' lines have these fields' types.
      yield* type.getProperties().map((field) => `type ${name}: has ${field.name}`);
    }
  }
}

export function* jsonPromises() {
  const { symbol } = exportsOf('cli', 'results.ts').find(({ name }) => name === 'Results')!;
  for (const command of checker.getDeclaredTypeOfSymbol(symbol).getProperties()) {
    const result = checker.getTypeOfSymbol(command);
    if (!(result.flags & ts.TypeFlags.Never)) yield* typePromises(`${command.name} --json`, result, 'output');
  }
}
