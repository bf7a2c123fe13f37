import { BlockList, isIP } from 'node:net';
import * as z from 'zod';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { certificateBundle } from './certificate-bundle.js';
import { AGE_COLUMN } from './crd.js';
import { dnsLabel, isDnsName } from './metadata.js';
import { defineResource } from './resource.js';

const MAX_PRIORITY = 2 ** 31 - 1;
const MAX_ENDPOINTS = 20;
const ENDPOINT = /^([\w.-]+|\[[\da-f:.]+\])(:[1-9]\d*)?$/i;

// A master dials these addresses, and no allocator lives where its metadata service does.
const LINK_LOCAL = new BlockList();
LINK_LOCAL.addSubnet('169.254.0.0', 16);
LINK_LOCAL.addSubnet('fe80::', 10, 'ipv6');
LINK_LOCAL.addAddress('fd00:ec2::254', 'ipv6');

/** With the port that Agones assumes, if it has none. */
export const withPort = (endpoint: string): string => (/:\d+$/.test(endpoint) ? endpoint : `${endpoint}:443`);

/** A name, or an address in its usual form and without brackets. */
export const hostOf = (endpoint: string): string => new URL(`https://${endpoint}`).hostname.replace(/^\[|\]$/g, '');

const isLinkLocal = (host: string): boolean => LINK_LOCAL.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');

const endpoint = z
  .string()
  .refine((text) => text.length < 260 && ENDPOINT.test(text) && URL.canParse(`https://${text}`), {
    message: 'must be HOST or HOST:PORT, such as 203.0.113.7:8443',
    abort: true,
  })
  .refine((text) => !isLinkLocal(hostOf(text)), 'must not be a link-local address');

export const isEndpoint = (text: string): boolean => endpoint.safeParse(text).success;

// Go clients send empty text for what they have not set.
const connectionInfo = z
  .strictObject({
    clusterName: z
      .string()
      .max(253)
      .refine((name) => /^[ -~]*$/.test(name), 'must be printable ASCII')
      .optional(),
    allocationEndpoints: z.array(endpoint).min(1).max(MAX_ENDPOINTS).optional(),
    secretName: z
      .string()
      .refine((name) => name === '' || isDnsName(name), "must be a Secret's name")
      .optional(),
    namespace: dnsLabel,
    serverCa: certificateBundle.optional(),
  })
  .refine(({ allocationEndpoints, secretName }) => !allocationEndpoints || secretName, {
    path: ['secretName'],
    message: 'is required with allocationEndpoints: another cluster takes no call without a client certificate',
  });
export type ConnectionInfo = z.output<typeof connectionInfo>;

const spec = z.strictObject({
  priority: z.int().min(0).max(MAX_PRIORITY),
  weight: z.int().min(0),
  connectionInfo: connectionInfo.optional(),
});

const reach = z.object({
  reachable: z.boolean(),
  /** Why not. */
  message: z.string().optional(),
});

/** Agones has none. A policy that names this cluster is always reachable, and another is if any of its endpoints is. */
const status = reach.extend({
  observedGeneration: z.int().optional(),
  /** When `reachable` last changed. */
  since: z.string().optional(),
  endpoints: z.array(reach.extend({ endpoint: z.string() })).optional(),
});
export type AllocationPolicyStatus = z.output<typeof status>;

export interface GameServerAllocationPolicy extends KubeObject {
  spec: z.output<typeof spec>;
  status?: AllocationPolicyStatus;
}

export const GameServerAllocationPolicy: Kind<GameServerAllocationPolicy> = {
  apiVersion: 'multicluster.agones.dev/v1',
  kind: 'GameServerAllocationPolicy',
  plural: 'gameserverallocationpolicies',
  namespaced: true,
};

/** For people. Policies with no `clusterName` still count as one cluster. */
export const clusterNameOf = ({ metadata, spec }: GameServerAllocationPolicy): string =>
  spec.connectionInfo?.clusterName || metadata.name;

/** Whether it names the cluster that it is in. */
export const isOwnPolicy = ({ spec }: GameServerAllocationPolicy): boolean => !spec.connectionInfo?.allocationEndpoints;

export const allocationPolicyResource = defineResource<GameServerAllocationPolicy>({
  kind: GameServerAllocationPolicy,
  spec,
  status,
  shortNames: ['gsap'],
  columns: [
    { name: 'Cluster', jsonPath: '.spec.connectionInfo.clusterName', type: 'string' },
    { name: 'Priority', jsonPath: '.spec.priority', type: 'integer' },
    { name: 'Weight', jsonPath: '.spec.weight', type: 'integer' },
    { name: 'Reachable', jsonPath: '.status.reachable', type: 'boolean' },
    AGE_COLUMN,
    { name: 'Message', jsonPath: '.status.message', type: 'string', priority: 1 },
  ],
  subresources: { status: {} },
});
