// The ConfigMap that tells someone with no AWS credentials what the cluster's records would.
import * as z from 'zod';
import { jsonIn } from '../base/json.js';
import type { ClusterSettings } from '../config/index.js';
import type { ConfigMap } from '../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../resources/index.js';
import type { Place } from './types.js';

export const CLUSTER_INFO = { namespace: SYSTEM_NAMESPACE, name: 'kube-up-cluster' };

/** Only `up` writes it, so it holds nothing that another command changes, such as a group's size. */
export type ClusterInfo = Pick<Place, 'name' | 'region' | 'account' | 'target'> &
  Pick<ClusterSettings, 'portRange' | 'portRanges' | 'reservedPorts' | 'ping'>;

const text = z.string();
const schema: z.ZodType<ClusterInfo> = z.object({
  name: text,
  region: text,
  account: text,
  target: z.enum(['aws', 'local', 'emulator']),
  portRange: text,
  portRanges: z.record(text, text),
  reservedPorts: z.array(text),
  ping: z.boolean().optional(),
});

/** It drops every other field of a place or of the settings. */
export const clusterInfoOf = (known: ClusterInfo): ClusterInfo => schema.parse(known);

export function clusterInfoObject(known: ClusterInfo): ConfigMap {
  const portRanges = Object.fromEntries(Object.entries(known.portRanges).sort(([a], [b]) => (a < b ? -1 : 1)));
  const info = JSON.stringify(clusterInfoOf({ ...known, portRanges }));
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: CLUSTER_INFO, data: { info } };
}

/** Nothing, if it is absent or spoilt. */
export function clusterInfoIn(configMap: ConfigMap | undefined): ClusterInfo | undefined {
  return jsonIn(configMap?.data?.info, schema);
}
