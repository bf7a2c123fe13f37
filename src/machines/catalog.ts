import { anyImage, type Aws, type Image, imageById, newestDebian, offeringsByZone } from '../aws/index.js';
import { UsageError } from '../base/errors.js';
import { type Architecture, architectureOf, type Settings } from '../config/index.js';
import type { PinnedImages, StoredInputs } from './inputs.js';
import type { Launching } from './launch-minions.js';

export type ImageChoice = Pick<StoredInputs, 'settings' | 'images'>;

/** What the region sells, and which image a new machine gets. It asks AWS each thing once. */
export class Catalog {
  private readonly answers = new Map<string, Promise<unknown>>();
  /** By id, so that an image that was just pinned is not asked for again. */
  private readonly found = new Map<string, Image>();

  constructor(private readonly session: { readonly aws: Aws; readonly boots: boolean }) {}

  /** Which of the cluster's instance types each zone has. */
  offerings({ masterType, groups }: Settings): Promise<Map<string, Set<string>>> {
    const types = [...new Set([masterType, ...groups.flatMap(({ instanceTypes }) => instanceTypes)])];
    return this.once(`types ${types.join()}`, () => offeringsByZone(this.session.aws, types));
  }

  /** The user's own, or else the pinned one. If Debian has withdrawn that, its newest stands in. */
  image({ settings: { image }, images }: ImageChoice, arch: Architecture): Promise<Image> {
    const pin = images?.[arch];
    return this.once(`image ${image} ${pin} ${arch}`, async () => {
      if (image) return this.givenImage(image, arch);
      const known = pin ? (this.found.get(pin) ?? (await imageById(this.session.aws, pin))) : undefined;
      return known ?? this.debian(arch);
    });
  }

  /** These pins, and Debian's newest for each architecture of the cluster that lacks one. */
  async pins({ settings, images }: ImageChoice): Promise<PinnedImages | undefined> {
    if (settings.image) return images;
    const architectures = new Set([architectureOf(settings.masterType), ...settings.groups.map(({ arch }) => arch)]);
    const lacking = [...architectures].filter((arch) => !images?.[arch]);
    const newest = await Promise.all(lacking.map(async (arch) => [arch, (await this.debian(arch)).id] as const));
    return { ...images, ...Object.fromEntries(newest) };
  }

  /** For minions that go into this network. */
  launchingInto(network: Omit<Launching, 'choicesFor'>): Launching {
    return {
      ...network,
      choicesFor: async ({ arch }, stored) => ({
        offerings: await this.offerings(stored.settings),
        image: await this.image(stored, arch),
      }),
    };
  }

  private async givenImage(id: string, arch: Architecture): Promise<Image> {
    const { aws } = this.session;
    const image = await imageById(aws, id);
    const remedy = 'Name a Debian 13 image of this region, or leave the setting out.';
    if (!image) throw new UsageError(`The image ${id} is not available in ${aws.region}.`, { remedy });
    if (image.arch !== arch) throw new UsageError(`The image ${id} is ${image.arch}, not ${arch}.`, { remedy });
    return image;
  }

  private async debian(arch: Architecture): Promise<Image> {
    const { aws, boots } = this.session;
    const image = await this.once(
      `debian ${arch}`,
      async () => (await newestDebian(aws, arch)) ?? (boots ? undefined : anyImage(aws)),
    );
    if (image) this.found.set(image.id, image);
    if (image) return image;
    throw new UsageError(`Debian publishes no Debian 13 image for ${arch} in ${aws.region}.`, {
      remedy: 'Name one with --image.',
    });
  }

  /** A command looks again under its lock, and need not ask again. */
  once<T>(question: string, ask: () => Promise<T>): Promise<T> {
    const answer = this.answers.get(question) ?? ask();
    this.answers.set(question, answer);
    return answer as Promise<T>;
  }
}
