import { jsonDocuments } from './documents/json.js';
import { type Document, Source } from './documents/source.js';
import { yamlTrees } from './documents/yaml-syntax.js';
import { type Dialect, YamlValues } from './documents/yaml-values.js';
import { interruptible } from './interruptible.js';

/** Every document that is not empty. JSON is read too. Whatever could be read in two ways is refused. */
export function parseYaml(text: string, file: string, dialect: Dialect): Document[] {
  const source = new Source(text, file);
  return interruptible(() => {
    const json = dialect === 'kubernetes' && jsonDocuments(source);
    if (json) return json;
    const documents: Document[] = [];
    for (const tree of yamlTrees(source)) {
      const document = new YamlValues(source, dialect).document(tree);
      if (document.value !== null) documents.push(document);
    }
    return documents;
  });
}
