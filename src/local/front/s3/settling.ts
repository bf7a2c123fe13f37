import { HOUR, MINUTE } from '../../../base/clock.js';
import { AwsError, forActions, isInspector } from '../call.js';
import type { FrontContext } from '../context.js';
import type { Message } from '../wire.js';
import type { S3Call, S3Rule } from './request.js';

/** New lifecycle rules are not shown for some minutes, and the name of a deleted bucket is held back for longer. */
export function settling({ clock }: FrontContext): S3Rule {
  /** The first rule starts the delay for a bucket. The second is refused until it has passed. */
  function delay(ms: number, refusal: AwsError): [S3Rule, S3Rule] {
    const ends = new Map<string | undefined, number>();
    const start: S3Rule = async (call, next) => {
      const reply = await next(call);
      ends.set(call.params.Bucket, clock.now() + ms);
      return reply;
    };
    const refuse: S3Rule = (call, next) =>
      clock.now() < (ends.get(call.params.Bucket) ?? 0) && !isInspector(call) ? Promise.reject(refusal) : next(call);
    return [start, refuse];
  }

  const unset = new AwsError('NoSuchLifecycleConfiguration', 'The lifecycle configuration does not exist', 404);
  const busy = new AwsError('OperationAborted', 'A conflicting operation is in progress against this resource.', 409);
  const [PutBucketLifecycleConfiguration, GetBucketLifecycleConfiguration] = delay(2 * MINUTE, unset);
  const [DeleteBucket, CreateBucket] = delay(HOUR, busy);
  return forActions<S3Call, Message>({
    PutBucketLifecycleConfiguration,
    GetBucketLifecycleConfiguration,
    DeleteBucket,
    CreateBucket,
  });
}
