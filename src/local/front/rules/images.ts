import { forActions, type Rule } from '../call.js';
import { asList, type FilterFields, filtersOf, listAt, takeFilters, without } from '../query.js';
import { items, list, text, type Xml } from '../xml.js';

const DEBIAN_ACCOUNT = '136693071363';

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
];

const FILTERS: FilterFields = Object.fromEntries(
  Object.entries({
    name: 'name',
    architecture: 'architecture',
    state: 'imageState',
    'image-id': 'imageId',
    'image-type': 'imageType',
    'is-public': 'isPublic',
    'owner-id': 'imageOwnerId',
    'root-device-type': 'rootDeviceType',
    'virtualization-type': 'virtualizationType',
  }).map(([filter, field]) => [filter, (image: Xml) => [text(image, field)]]),
);

/** Debian 13, which no emulator has, beside the emulator's own images. */
export const debianImages: Rule = forActions({
  async DescribeImages(call, next) {
    const ids = listAt(call.params, 'ImageId');
    const owners = listAt(call.params, 'Owner');
    const { rest, matches } = takeFilters(call, FILTERS);
    const couldMatch = filtersOf(rest.params).length === 0 && (owners.length === 0 || owners.includes(DEBIAN_ACCOUNT));
    const ours = IMAGES.filter((image) => couldMatch && matches(image)).filter(
      (image) => ids.length === 0 || ids.includes(text(image, 'imageId')),
    );
    const otherIds = ids.filter((id) => !IMAGES.some(({ imageId }) => imageId === id));
    if (ids.length > 0 && otherIds.length === 0) return { imagesSet: list(ours) };
    const params = { ...without(call.params, /^ImageId\./), ...asList('ImageId', otherIds) };
    return { imagesSet: list([...ours, ...items(await next({ ...call, params }), 'imagesSet')]) };
  },
});
