// What tags cannot hold. Each record is one SSM parameter, and keeps the fields that a later release adds.
import * as z from 'zod';
import type { Image } from '../aws/index.js';
import type { Identity } from '../base/certificates.js';
import { KubeUpError } from '../base/errors.js';
import { jsonIn } from '../base/json.js';
import type { ClusterSettings } from '../config/index.js';
import type { BootVersions, Launch } from '../machines/index.js';
import type { StoredLink, StoredLinks } from '../reports/links.js';

const FIRST_FORMAT = 1;
/** The cluster record's, from when a group first scales itself. An older release would fight the scaler, and refuses. */
export const SCALING_FORMAT = 2;
/** From when the cluster has a `layout` or backups. An older release would launch minions that cannot join. */
export const RECOVERY_FORMAT = 3;
/** From when Kubernetes is first upgraded. An older release would launch machines of the wrong version meanwhile. */
export const RENEWAL_FORMAT = 4;
/** For a cluster in a VPC that is not its own. An older release would make a VPC, and take the subnets for twins. */
export const BORROWING_FORMAT = 5;
/** From when the ping service is first on. An older release would close its ports. */
export const PING_FORMAT = 6;
export const NEWEST_FORMAT = PING_FORMAT;

const shaped = <T>(shape: z.ZodRawShape): z.ZodType<T> =>
  z.custom<T>((value) => z.object(shape).safeParse(value).success);

const group = z.object({ name: z.string(), size: z.int().min(0), instanceTypes: z.array(z.string()).min(1) });

const versions = shaped<BootVersions>({ kubernetes: z.string(), checksums: z.object({}) });

const images = z.looseObject({ amd64: z.string().optional(), arm64: z.string().optional() });

const cluster = z.looseObject({
  format: z.int().optional(),
  settings: shaped<ClusterSettings>({ groups: z.array(group), nodeCidr: z.cidrv4(), podCidr: z.cidrv4() }),
  versions,
  /** The version of Kubernetes that it had before any upgrade. */
  madeWith: z.string().optional(),
  /** The Debian images that new machines get. Only `replace` moves one. */
  images: images.optional(),
  /** An `upgrade` that may have changed a master. New masters get these, and new minions the ones above. */
  upgrade: z.looseObject({ versions, image: z.string().optional() }).optional(),
  /** What the cluster ran before its last upgrade or restore changed that, for a restore to go back to. */
  former: z
    .looseObject({
      kubernetes: z.string(),
      /** The user's own. */
      image: z.string().optional(),
      /** A backup from after this time may hold data that only the upgrade's etcd can open. */
      until: z.number().optional(),
    })
    .optional(),
  /** What to pin again if those do not work. Each is kept until a machine has served on its successor. */
  formerImages: images.optional(),
  /** A `replace` that has not finished. */
  renewal: z
    .looseObject({
      since: z.number(),
      before: z.number().optional(),
      group: z.string().optional(),
      nodes: z.array(z.string()).optional(),
      percent: z.number(),
    })
    .optional(),
  /** Absent in a cluster of the first release, until its master is replaced. That one keeps its data on its root disk. */
  layout: z
    .looseObject({
      /** Whether the node range is cut into a subnet for each zone. If not, one subnet fills it. */
      sliced: z.boolean(),
      /** The masters' private addresses by slot, for each node's balancer. Some may have no master yet. */
      addresses: z.array(z.ipv4()),
      /** A minion that was launched before this knows only the first. */
      addressesSince: z.number().optional(),
      /** Whether kube-proxy has been pointed at the balancers since then. */
      proxyBalanced: z.boolean().optional(),
      /** How many masters have been seen to serve together. When absent, one. */
      members: z.int().optional(),
    })
    .optional(),
  /** A `restore` that has not finished. */
  restore: z
    .looseObject({
      backup: z.string(),
      /** Once `fenced`, the former masters and disks are gone and each minion has its tag. Once `loaded`, it serves. */
      phase: z.enum(['begun', 'fenced', 'loaded']),
      /** How many instances had the fence's tag, and when. */
      tagged: z.looseObject({ count: z.int(), at: z.number() }).optional(),
    })
    .optional(),
  /** The masters that are to be replaced, by instance id. Those that have ended no longer count. */
  retiring: z.array(z.string()).optional(),
  /** The first slot's master, once it has run. */
  master: z
    .looseObject({
      id: z.string(),
      publicIp: z.string(),
      /** The version that it was last seen to run. */
      kubernetes: z.string().optional(),
    })
    .optional(),
  /** Stored before the master is given a profile for the scaler or for backups, and dropped once that is undone. */
  role: z
    .looseObject({
      /** The name of the role and the instance profile that `up` makes. It is stored before they exist. */
      own: z.string().optional(),
      /** A hash of the settings that they were last made for, which serves one who may not read IAM. */
      madeFor: z.string().optional(),
    })
    .optional(),
  /** From when backups are first turned on, until `down`. */
  backups: z
    .looseObject({
      /** Stored before the bucket exists. */
      bucket: z.string(),
      /** The public half of the key, stored once SSM has the private half. */
      recipient: z.string().optional(),
      /** A hash of the settings that the bucket was last set up for. Absent while backups are off. */
      madeFor: z.string().optional(),
      /** When that was. */
      setUpAt: z.number().optional(),
      /** Whether a backup has been stored since they were turned on. */
      started: z.boolean().optional(),
    })
    .optional(),
  /** The release whose controller and agent the cluster runs. */
  deployedBy: z.string().optional(),
  /** A change of size that has not finished, so that the same command finishes it and starts no other. */
  resize: z
    .looseObject({
      command: z.enum(['grow', 'shrink']),
      group: z.string(),
      count: z.int().optional(),
      since: z.number().optional(),
    })
    .optional(),
});

const launch: z.ZodType<Launch> = z.looseObject({
  token: z.string(),
  group: z.string().optional(),
  slot: z.int().optional(),
  subnetId: z.string().optional(),
  count: z.int(),
  type: z.string(),
  image: shaped<Image>({
    id: z.string(),
    arch: z.enum(['amd64', 'arm64']),
    rootDevice: z.string(),
    diskGb: z.number(),
  }),
  pinsClusterCa: z.boolean(),
  at: z.number(),
  launched: z.int().optional(),
});

/** What was asked of EC2 so lately that a search may not show it. */
const recent = z.looseObject({
  /** When a part of the network was last asked for. */
  networkAt: z.number().optional(),
  /** When one was last asked for again, after a call that got no answer. It may then have a twin. */
  repeatedAt: z.number().optional(),
  /** When a data disk was last asked for, other than by a launch. */
  diskAt: z.number().optional(),
  launches: z.array(launch),
});

const secrets = z.looseObject({
  clientAuthority: shaped<Identity>({ cert: z.string(), key: z.string() }),
  clusterCaCert: z.string().optional(),
  /** Only the first release stored one. It is never offered again, and serves only to learn a booting master's CA. */
  joinToken: z.string().optional(),
});

const link: z.ZodType<StoredLink> = z.looseObject({
  id: z.string(),
  name: z.string(),
  region: z.string(),
  account: z.string(),
  profile: z.string().optional(),
  namespace: z.string(),
  granted: z.string().optional(),
  admitted: z.array(z.ipv4()).optional(),
  announced: z.array(z.ipv4()),
});

/** Apart from the cluster's record, whose format stays: an older release leaves this and the links' rules alone. */
const links = z.looseObject({ outgoing: z.array(link), incoming: z.array(link) });

export type ClusterRecord = z.infer<typeof cluster>;
export type Layout = NonNullable<ClusterRecord['layout']>;
export type Upgrade = NonNullable<ClusterRecord['upgrade']>;
export type Resize = NonNullable<ClusterRecord['resize']>;

export interface Records {
  readonly cluster: ClusterRecord;
  readonly recent: z.infer<typeof recent>;
  readonly secrets: z.infer<typeof secrets>;
  readonly links: StoredLinks;
}

export const RECORD_SCHEMAS: { readonly [K in keyof Records]: z.ZodType<Records[K]> } = {
  cluster,
  recent,
  secrets,
  links,
};

/** No command lowers a record's format. */
export const atLeast = (format: number, record: ClusterRecord | undefined): number =>
  Math.max(format, record?.format ?? 0);

export const formatRecord = (record: object): string => JSON.stringify({ format: FIRST_FORMAT, ...record });

/** Nothing, if the text is no such record. One from a newer release is refused. */
export function parseRecord<T>(schema: z.ZodType<T>, { name, value }: { name: string; value: string }): T | undefined {
  const format = jsonIn(value, z.object({ format: z.int().min(1) }))?.format;
  if (format === undefined) return undefined;
  if (format > NEWEST_FORMAT) {
    throw new KubeUpError(
      `A newer kube-up wrote ${name}: its format is ${format}, and this one reads ${NEWEST_FORMAT}.`,
      {
        remedy: 'Upgrade kube-up. Nothing was changed.',
      },
    );
  }
  return jsonIn(value, schema);
}
