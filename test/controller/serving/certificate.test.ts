import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { expiryOf, type Identity } from '../../../src/base/certificates.js';
import { DAY } from '../../../src/base/clock.js';
import { ServingCertificate } from '../../../src/controller/serving/certificate.js';
import { VirtualClock } from '../../support/virtual-clock.js';

test('the certificate is renewed long before it expires, under the authority that the API server already trusts', async () => {
  const clock = new VirtualClock();
  const certificate = await ServingCertificate.create(clock);
  const authority = new X509Certificate(Buffer.from(certificate.caBundle, 'base64'));
  const first = await certificate.issue();
  const stop = new AbortController();
  const renewal = new Promise<Identity>(
    (resolve) => void certificate.keepRenewing(resolve, stop.signal).catch(() => {}),
  );
  await clock.advance(DAY);
  const { cert } = await renewal;
  stop.abort();
  expect([expiryOf(first.cert) - clock.now(), expiryOf(cert) - clock.now()]).toEqual([29 * DAY, 30 * DAY]);
  expect(new X509Certificate(cert).verify(authority.publicKey)).toBe(true);
});
