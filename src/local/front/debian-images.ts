import { DAY } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { list, text, type Xml } from './xml.js';

export const DEBIAN_ACCOUNT = '136693071363';

/** Its machines fail their boot. It is no release, so only a client that names it gets it. */
const BAD_IMAGE = 'ami-0deb13a0d64000bad';

function debianImage(imageId: string, debianArch: string, day: string, kind = ''): Xml {
  return {
    imageId,
    name: `debian-13-${debianArch}-${kind}${day.replaceAll('-', '')}-1`,
    imageOwnerId: DEBIAN_ACCOUNT,
    creationDate: `${day}T00:00:00.000Z`,
    architecture: debianArch === 'amd64' ? 'x86_64' : debianArch,
    imageState: 'available',
    imageType: 'machine',
    isPublic: 'true',
    virtualizationType: 'hvm',
    rootDeviceType: 'ebs',
    rootDeviceName: '/dev/xvda',
    blockDeviceMapping: list([
      { deviceName: '/dev/xvda', ebs: { volumeSize: '8', volumeType: 'gp3', deleteOnTermination: 'true' } },
    ]),
  };
}

// Two of each, in no order of age, as a client must choose the newest for itself.
const IMAGES = [
  debianImage('ami-0deb13a0d64000001', 'amd64', '2025-09-01'),
  debianImage('ami-0deb13a0d64000002', 'amd64', '2026-09-01'),
  debianImage('ami-0deb13aa064000002', 'arm64', '2026-09-01'),
  debianImage('ami-0deb13aa064000001', 'arm64', '2025-09-01'),
  // An untested build, whose name begins like a release's.
  debianImage('ami-0deb13a0d64000003', 'amd64', '2026-09-02', 'daily-'),
  debianImage(BAD_IMAGE, 'amd64', '2026-09-02', 'bad-'),
];

export interface NewImage {
  readonly arch?: 'amd64' | 'arm64';
  /** False makes its machines fail their boot. */
  readonly boots?: boolean;
}

/** The images that Debian offers here. Tests publish and withdraw them. */
export class DebianImages {
  #images = IMAGES;
  #published = 0;
  readonly #bad = new Set([BAD_IMAGE]);

  listed(): readonly Xml[] {
    return this.#images;
  }

  isBad(imageId: string): boolean {
    return this.#bad.has(imageId);
  }

  /** Gives the id of a release that is newer than all before it. */
  publish({ arch = 'amd64', boots = true }: NewImage = {}): string {
    const count = ++this.#published;
    const imageId = `ami-0deb13f${count.toString(16).padStart(10, '0')}`;
    const day = new Date(Date.parse('2026-10-01') + count * DAY).toISOString().slice(0, 10);
    this.#images = [...this.#images, debianImage(imageId, arch, day)];
    if (!boots) this.#bad.add(imageId);
    return imageId;
  }

  /** Its machines go on running, but it can no longer be found or launched. */
  withdraw(imageId: string): void {
    const others = this.#images.filter((image) => text(image, 'imageId') !== imageId);
    if (others.length === this.#images.length) throw new KubeUpError(`Debian has no image ${imageId} here.`);
    this.#images = others;
  }
}
