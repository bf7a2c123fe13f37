// What is installed, in the order in which it is written.
import { parseAllDocuments } from 'yaml';
import type { KubeObject } from '../base/kube-object.js';
import { packageVersion, readTemplate } from '../base/package-files.js';
import { BACKUP } from '../reports/backups.js';
import { type ClusterInfo, clusterInfoObject } from '../reports/cluster-info.js';
import { SCALER } from '../reports/scaler.js';
import { ANNOTATIONS, endedServerCrd, RESOURCES, SYSTEM_NAMESPACE } from '../resources/index.js';
import type { BackupSettings } from './backup.js';
import { bundleOf, type Program } from './bundles.js';
import { type ControllerSettings, type PortSettings, portSettingsOf } from './controller-settings.js';
import { ALLOCATOR_PORT } from './endpoints.js';
import type { ScalerSettings } from './scaler.js';
import { hasStandbys, onEachMaster } from './standbys.js';
import { webhooks } from './webhooks.js';

export interface InstallSettings extends PortSettings {
  /** The oldest version that a master may run, such as `v1.33.4`. When absent, 1.34 or later. */
  readonly kubernetes?: string;
  readonly nodeImage: string;
  /** If absent, the ConfigMap that names the cluster is left as it is. */
  readonly place?: Omit<ClusterInfo, keyof PortSettings | 'ping'>;
  /** One, if absent. With more, each master runs a controller and a scaler. */
  readonly masters?: number;
  /** If absent, any scaler is left as it is. */
  readonly scaler?: ScalerSettings | 'removed';
  /** The same for the program that takes backups. */
  readonly backup?: BackupSettings | 'removed';
  /** The same for the ping service. */
  readonly ping?: boolean;
}

/** The documents of a template. Whole values are replaced after parsing, so what replaces them stays text. */
export function manifestsIn(template: string, replacements: Readonly<Record<string, string>> = {}): KubeObject[] {
  const reviver = (_: unknown, value: unknown): unknown =>
    typeof value === 'string' && Object.hasOwn(replacements, value) ? replacements[value] : value;
  return parseAllDocuments(readTemplate(template)).map((document) => document.toJS({ reviver }) as KubeObject);
}

/** The roles that grants are bound to, and the policies that confine them. */
export const accessObjects = (): KubeObject[] => manifestsIn('manifests/access.yaml');

/** The namespace is written first, and records the release: an older one then leaves even half an upgrade alone. */
export function baseObjects(): KubeObject[] {
  const annotations = { [ANNOTATIONS.version]: packageVersion() };
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: SYSTEM_NAMESPACE, annotations } },
    webhooks(),
    ...RESOURCES.map((resource) => resource.crd()),
    endedServerCrd(),
    ...manifestsIn('manifests/controller-rbac.yaml'),
    ...manifestsIn('manifests/priority.yaml'),
    ...accessObjects(),
  ];
}

export function objectsForCluster(settings: InstallSettings, read: (program: Program) => Buffer): KubeObject[] {
  const controller = bundleOf('controller', read('controller'));
  const agent = bundleOf('agent', read('agent'));
  const controllerSettings: ControllerSettings = {
    ...portSettingsOf(settings),
    allocatorPort: ALLOCATOR_PORT,
    ...(hasStandbys(settings) && { hasStandbys: true }),
    agent: { bundle: agent.hash, configMap: agent.configMap.metadata.name, image: settings.nodeImage },
  };
  return [
    ...baseObjects(),
    ...(settings.place ? [clusterInfoObject({ ...settings, ...settings.place })] : []),
    ...manifestsIn('manifests/agent.yaml'),
    controller.configMap,
    agent.configMap,
    ...onEachMaster(
      settings,
      manifestsIn('manifests/controller.yaml', {
        $IMAGE: settings.nodeImage,
        $BUNDLE: controller.configMap.metadata.name,
        $SETTINGS: JSON.stringify(controllerSettings),
      }),
    ),
    ...(typeof settings.scaler === 'object' ? scalerObjects(settings.scaler, settings, read) : []),
    ...(typeof settings.backup === 'object' ? backupObjects(settings.backup, settings.nodeImage, read) : []),
    ...(settings.ping ? pingObjects(settings.nodeImage, read) : []),
  ];
}

function scalerObjects(
  own: ScalerSettings,
  settings: InstallSettings,
  read: (program: Program) => Buffer,
): KubeObject[] {
  const { configMap } = bundleOf('scaler', read('scaler'));
  const scalerSettings: ScalerSettings = { ...own, ...(hasStandbys(settings) && { hasStandbys: true }) };
  const $SETTINGS = Buffer.from(JSON.stringify(scalerSettings)).toString('base64');
  return [
    configMap,
    ...onEachMaster(
      settings,
      manifestsIn('manifests/scaler.yaml', { $IMAGE: settings.nodeImage, $BUNDLE: configMap.metadata.name, $SETTINGS }),
    ),
  ];
}

/** All of the scaler but its bundle, which goes like any unused one. The Deployment is first. */
export const scalerRemains = (): KubeObject[] => [
  ...manifestsIn('manifests/scaler.yaml').reverse(),
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: SCALER },
];

function backupObjects(settings: BackupSettings, image: string, read: (program: Program) => Buffer): KubeObject[] {
  const { configMap } = bundleOf('backup', read('backup'));
  const values = { $IMAGE: image, $BUNDLE: configMap.metadata.name, $SETTINGS: JSON.stringify(settings) };
  return [configMap, ...manifestsIn('manifests/backup.yaml', values)];
}

export const backupRemains = (): KubeObject[] => [
  ...manifestsIn('manifests/backup.yaml').reverse(),
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: BACKUP },
];

function pingObjects(image: string, read: (program: Program) => Buffer): KubeObject[] {
  const { configMap } = bundleOf('ping', read('ping'));
  const values = { $IMAGE: image, $BUNDLE: configMap.metadata.name, $FIREWALL: readTemplate('ping/firewall.nft') };
  return [configMap, ...manifestsIn('manifests/ping.yaml', values)];
}

export const pingRemains = (): KubeObject[] => manifestsIn('manifests/ping.yaml');
