import { KubeUpError, messageOf, systemCode } from '../base/errors.js';

export interface StatusCause {
  readonly reason?: string;
  readonly message?: string;
  readonly field?: string;
}

/** The body of a refusal. */
export interface Status {
  readonly code: number;
  readonly reason?: string;
  readonly message?: string;
  readonly details?: { readonly causes?: readonly StatusCause[] };
}

/** The API server answered, and refused. */
export class KubeApiError extends KubeUpError {
  override readonly name: string = 'KubeApiError';
  /** The HTTP status. */
  readonly code: number;
  readonly reason: string | undefined;
  readonly causes: readonly StatusCause[];

  constructor({ code, reason, message, details }: Status, remedy?: string) {
    super(message ?? `The Kubernetes API answered ${code}.`, { remedy });
    this.code = code;
    this.reason = reason;
    this.causes = details?.causes ?? [];
  }
}

/** No answer came. A write that ends this way may still have been stored. */
export class KubeUnreachableError extends KubeUpError {
  override readonly name: string = 'KubeUnreachableError';

  constructor(server: string, cause: unknown) {
    // Node leaves the message empty when it has tried several addresses.
    super(`Cannot reach the Kubernetes API at ${server}: ${messageOf(cause) || systemCode(cause)}`, { cause });
  }
}

const hasCode = (error: unknown, code: number): error is KubeApiError =>
  error instanceof KubeApiError && error.code === code;

export const isUnauthorized = (error: unknown): boolean => hasCode(error, 401);
export const isForbidden = (error: unknown): boolean => hasCode(error, 403);
export const isNotFound = (error: unknown): boolean => hasCode(error, 404);
export const isAlreadyExists = (error: unknown): boolean => hasCode(error, 409) && error.reason === 'AlreadyExists';
/** The object has changed since the version that the write named. */
export const isConflict = (error: unknown): boolean => hasCode(error, 409) && error.reason !== 'AlreadyExists';
export const isInvalid = (error: unknown): boolean => hasCode(error, 422);
export const isUnreachable = (error: unknown): boolean => error instanceof KubeUnreachableError;

/** The version that a watch or a page named is too old, or is ahead of a store that was restored. */
export const isExpired = (error: unknown): boolean =>
  hasCode(error, 410) ||
  (hasCode(error, 504) && error.causes.some(({ reason }) => reason === 'ResourceVersionTooLarge'));

/** The same call may well succeed later. */
export const isTransient = (error: unknown): boolean =>
  isUnreachable(error) || (error instanceof KubeApiError && (error.code >= 500 || error.code === 429));
