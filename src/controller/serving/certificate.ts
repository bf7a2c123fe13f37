import { createAuthority, type Identity, issueCertificate } from '../../base/certificates.js';
import { type Clock, DAY, pause } from '../../base/clock.js';
import { CONTROLLER_NAME, SYSTEM_NAMESPACE } from '../../resources/index.js';

const AUTHORITY_LIFETIME_MS = 3650 * DAY;
const LIFETIME_MS = 30 * DAY;
const RENEW_EVERY_MS = DAY;
const HOST = `${CONTROLLER_NAME}.${SYSTEM_NAMESPACE}.svc`;

/** The TLS port's certificate. Each process makes an authority of its own, so no key is ever stored. */
export class ServingCertificate {
  private constructor(
    private readonly authority: Identity,
    private readonly clock: Clock,
  ) {}

  static async create(clock: Clock): Promise<ServingCertificate> {
    const authority = await createAuthority(CONTROLLER_NAME, { now: clock.now(), lifetimeMs: AUTHORITY_LIFETIME_MS });
    return new ServingCertificate(authority, clock);
  }

  /** What the API server must trust, in base64. */
  get caBundle(): string {
    return Buffer.from(this.authority.cert).toString('base64');
  }

  issue(): Promise<Identity> {
    const validity = { now: this.clock.now(), lifetimeMs: LIFETIME_MS };
    return issueCertificate(this.authority, { ...validity, commonName: HOST, usage: 'server', hosts: [HOST] });
  }

  async keepRenewing(use: (identity: Identity) => void, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await pause(this.clock, RENEW_EVERY_MS, signal);
      use(await this.issue());
    }
  }
}
