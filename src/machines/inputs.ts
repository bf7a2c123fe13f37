// What a machine was launched from, as a tag, and how that differs from what a new one would get.
import { createHash } from 'node:crypto';
import type { Instance, Tags } from '../aws/index.js';
import { type Architecture, architectureOf, type NodeGroup, type Settings } from '../config/index.js';
import { joinTokenFor } from './boot/join-token.js';
import { renderBootScript } from './boot/user-data.js';
import { BOOT_VERSIONS, type BootVersions } from './boot/versions.js';
import { groupOf, hasSlot, isMaster } from './tags.js';

const INPUTS_TAG = 'kube-up.dev/inputs';

/** The id of the Debian image that new machines get, by architecture. */
export type PinnedImages = Readonly<Partial<Record<Architecture, string>>>;

/** All that the records say about a new machine. */
export interface StoredInputs {
  readonly settings: Settings;
  readonly versions: BootVersions;
  readonly images?: PinnedImages;
  /** What each node's balancer dials. Absent in a cluster of the first release, whose nodes have none. */
  readonly masterAddresses?: readonly string[];
}

type Inputs = Partial<Record<'image' | 'type' | 'disk' | 'kubernetes' | 'boot' | 'access', string>>;

const hashOf = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 12);

/** Of the script with all that is a machine's own, or has a field of its own, left blank. */
function bootHash({ settings, masterAddresses: all = [] }: StoredInputs, role: 'master' | 'minion'): string {
  // To dial the only master through a balancer is no reason for a new machine.
  const masterAddresses = all.length > 1 ? all : undefined;
  const blank = { amd64: BLANK_SUMS, arm64: BLANK_SUMS };
  return hashOf(
    renderBootScript({
      ...settings,
      ...{ role, masterAddresses, arch: 'amd64', start: 'fail', joinToken: joinTokenFor('', '') },
      ...{ masterPublicIp: '', masterPrivateIp: '', clientCaCert: '' },
      versions: { ...BOOT_VERSIONS, kubernetes: 'v1.0.0', ecrProvider: '', checksums: blank },
      pullsFromEcr: settings.instanceProfile !== undefined,
    }),
  );
}

const BLANK_SUMS = { kubeadm: '', kubelet: '', kubectl: '', ecrProvider: '' };

/** With no group, a master's. The type is left out, since a group allows several. */
function wantedInputs(stored: StoredInputs, group: NodeGroup | undefined): Inputs {
  const { settings, versions, images } = stored;
  return {
    image: settings.image ?? images?.[group?.arch ?? architectureOf(settings.masterType)],
    disk: group && String(group.diskGb),
    kubernetes: versions.kubernetes,
    boot: bootHash(stored, group ? 'minion' : 'master'),
    access: hashOf(JSON.stringify([settings.sshKey, settings.instanceProfile])),
  };
}

const asTag = (inputs: Inputs): Tags => ({
  [INPUTS_TAG]: Object.entries(inputs)
    .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`))
    .join(' '),
});

function inputsOf({ tags }: Instance): Inputs | undefined {
  const fields = tags[INPUTS_TAG]?.split(' ').map((field) => field.split('='));
  return fields && (Object.fromEntries(fields) as Inputs);
}

/** It names the pinned image even if that has been withdrawn and another stands in, or its machine would renew for ever. */
export function inputsTag(
  stored: StoredInputs,
  group: NodeGroup | undefined,
  { type, image }: { type: string; image: { id: string } },
): Tags {
  const wanted = wantedInputs(stored, group);
  return asTag({ ...wanted, image: wanted.image ?? image.id, type });
}

/** For a master that was upgraded in place. One that an earlier release launched has no tag, and gets none. */
export function withKubernetes(master: Instance, kubernetes: string): Tags {
  const inputs = inputsOf(master);
  return inputs ? asTag({ ...inputs, kubernetes }) : {};
}

export const kubernetesOf = (instance: Instance): string | undefined => inputsOf(instance)?.kubernetes;
export const launchedImageOf = (instance: Instance): string | undefined => inputsOf(instance)?.image;

/** Gives a function that says, in phrases, how a machine differs from a new one. None means that it is up to date. */
export function comparingWith(stored: StoredInputs): (instance: Instance) => string[] {
  const { groups, masterType } = stored.settings;
  const known = new Map<NodeGroup | undefined, Inputs>();
  return (instance) => {
    const group = groups.find(({ name }) => name === groupOf(instance));
    if (!group && !isMaster(instance)) return [];
    const own = inputsOf(instance);
    // `upgrade` moves a master in place and rewrites its tag, and a late search shows the old tag or none. So a master's
    // Kubernetes never counts, nor does a missing tag on one with a slot, which was launched with both.
    if (!own) return hasSlot(instance) ? [] : ['launched by an earlier release'];
    const wanted = known.get(group) ?? wantedInputs(stored, group);
    known.set(group, wanted);
    const types = group?.instanceTypes ?? [masterType];
    const differs = (name: keyof Inputs): boolean => wanted[name] !== undefined && wanted[name] !== own[name];
    return [
      group && differs('kubernetes') && `Kubernetes ${own.kubernetes}, not ${wanted.kubernetes}`,
      differs('image') && `image ${own.image}, not ${wanted.image}`,
      !types.includes(own.type ?? '') && `${own.type}, not ${types.join(' or ')}`,
      group && group.spot !== instance.spot && (group.spot ? 'on-demand, not spot' : 'spot, not on-demand'),
      differs('disk') && `a disk of ${own.disk} GB, not ${wanted.disk}`,
      differs('boot') && 'another boot script',
      differs('access') && 'another SSH key or instance profile',
    ].filter((phrase) => typeof phrase === 'string');
  };
}
