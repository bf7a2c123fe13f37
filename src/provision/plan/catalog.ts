import { anyImage, type Image, imageById, newestDebian, offeringsByZone } from '../../aws/index.js';
import { UsageError } from '../../base/errors.js';
import type { Architecture, Settings } from '../../config/index.js';
import type { Session } from '../session.js';

/** What the region sells, asked once for each command. */
export class Catalog {
  private readonly answers = new Map<string, Promise<unknown>>();

  constructor(private readonly session: Session) {}

  /** Which of the cluster's instance types each zone has. */
  offerings({ masterType, groups }: Settings): Promise<Map<string, Set<string>>> {
    const types = [...new Set([masterType, ...groups.flatMap(({ instanceTypes }) => instanceTypes)])];
    return this.once(`types ${types.join()}`, () => offeringsByZone(this.session.aws, types));
  }

  image({ image }: Settings, arch: Architecture): Promise<Image> {
    return this.once(`image ${image} ${arch}`, () => (image ? this.givenImage(image, arch) : this.debian(arch)));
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
    const image = (await newestDebian(aws, arch)) ?? (boots ? undefined : await anyImage(aws));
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
