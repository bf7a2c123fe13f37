// What is installed, in the order in which it is written.
import { parseAllDocuments } from 'yaml';
import type { KubeObject } from '../base/kube-object.js';
import { packageVersion, readTemplate } from '../base/package-files.js';
import { ANNOTATIONS, RESOURCES, SYSTEM_NAMESPACE } from '../resources/index.js';
import { bundleOf, type Program } from './bundles.js';
import { type ControllerSettings, type PortSettings, portSettingsOf } from './controller-settings.js';
import { ALLOCATOR_PORT } from './endpoints.js';
import { webhooks } from './webhooks.js';

export type InstallSettings = PortSettings & { readonly nodeImage: string };

/** The documents of a template. Whole values are replaced after parsing, so what replaces them stays text. */
export function manifestsIn(template: string, replacements: Readonly<Record<string, string>> = {}): KubeObject[] {
  const reviver = (_: unknown, value: unknown): unknown =>
    typeof value === 'string' && Object.hasOwn(replacements, value) ? replacements[value] : value;
  return parseAllDocuments(readTemplate(template)).map((document) => document.toJS({ reviver }) as KubeObject);
}

/** The namespace is written first, and records the release: an older one then leaves even half an upgrade alone. */
export function baseObjects(): KubeObject[] {
  const annotations = { [ANNOTATIONS.version]: packageVersion() };
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: SYSTEM_NAMESPACE, annotations } },
    webhooks(),
    ...RESOURCES.map((resource) => resource.crd()),
    ...manifestsIn('manifests/controller-rbac.yaml'),
  ];
}

export function objectsForCluster(settings: InstallSettings, read: (program: Program) => Buffer): KubeObject[] {
  const controller = bundleOf('controller', read('controller'));
  const agent = bundleOf('agent', read('agent'));
  const controllerSettings: ControllerSettings = {
    ...portSettingsOf(settings),
    allocatorPort: ALLOCATOR_PORT,
    agent: { bundle: agent.hash, configMap: agent.configMap.metadata.name, image: settings.nodeImage },
  };
  return [
    ...baseObjects(),
    ...manifestsIn('manifests/agent.yaml'),
    controller.configMap,
    agent.configMap,
    ...manifestsIn('manifests/controller.yaml', {
      $IMAGE: settings.nodeImage,
      $BUNDLE: controller.configMap.metadata.name,
      $SETTINGS: JSON.stringify(controllerSettings),
    }),
  ];
}
