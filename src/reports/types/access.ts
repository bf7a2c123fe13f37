export interface SavedCertificate {
  readonly files: { readonly cert: string; readonly key: string; readonly ca: string };
  /** RFC 3339. */
  readonly expires: string;
  /** The allocator service's `ADDRESS:PORT`, from outside the VPC and from inside it. */
  readonly endpoint: string | null;
  readonly privateEndpoint: string | null;
  /** The same for every master, the Ready ones first. A matchmaker that gets no answer from one tries the next. */
  readonly endpoints: readonly string[];
  readonly privateEndpoints: readonly string[];
}

export interface GrantReport {
  readonly name: string;
  /** `view`, `deploy` or `admin`. */
  readonly role: string;
  /** The only one that it can read. Null means all. */
  readonly namespace: string | null;
  /** The namespaces that a `deploy` grant can change. */
  readonly deploysTo: readonly string[];
  /** RFC 3339, as is the next. */
  readonly granted: string;
  /** Null means never. */
  readonly expires: string | null;
  /** `unfinished` is left by a `grant` or a `revoke` that was stopped, and lets nobody in. */
  readonly state: 'active' | 'expired' | 'unfinished';
}
