import { SECOND } from '../../../base/clock.js';
import { AwsError, type Call, forActions, type Json, type SsmRule } from '../call.js';
import type { FrontContext } from '../context.js';

const NAME_RESTS_MS = 30 * SECOND;
const MOST_IN_ONE_CALL = 10;

const invalid = (message: string): AwsError => new AwsError('ValidationException', message);

const listed = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function checkValue({ Value, Tier = 'Standard' }: Readonly<Json>): void {
  const value = typeof Value === 'string' ? Value : '';
  const limit = Tier === 'Standard' ? 4096 : 8192;
  if (Buffer.byteLength(value) > limit) throw invalid(`A parameter of this tier holds at most ${limit} bytes.`);
  if (/\{\{.*\}\}/s.test(value)) throw invalid('Parameter value can\'t nest another parameter. Do not use "{{}}".');
}

function checkBatch({ Names, MaxResults = 1 }: Readonly<Json>): void {
  if (listed(Names).length > MOST_IN_ONE_CALL || Number(MaxResults) > MOST_IN_ONE_CALL) {
    throw invalid(`One call takes at most ${MOST_IN_ONE_CALL} parameters.`);
  }
}

/** SSM's limits on a parameter's size, on a call's, and on using a deleted name again. */
export function parameterStore({ clock }: FrontContext): SsmRule {
  const deletedAt = new Map<string, number>();
  const writtenAt = new Map<string, number>();
  const keyOf = ({ caller }: Call, name: unknown): string => `${caller.region} ${String(name)}`;

  const read: SsmRule = async (call, next) => {
    checkBatch(call.params);
    const reply = await next(call);
    // The emulator dates a write by its own clock, which is not the one that clients share with the front.
    for (const parameter of listed(reply.Parameters ?? [reply.Parameter]) as Json[]) {
      const at = writtenAt.get(keyOf(call, parameter.Name));
      if (at !== undefined) parameter.LastModifiedDate = at / SECOND;
    }
    return reply;
  };

  const remove: SsmRule = async (call, next) => {
    checkBatch(call.params);
    const reply = await next(call);
    for (const name of listed(reply.DeletedParameters ?? [call.params.Name]))
      deletedAt.set(keyOf(call, name), clock.now());
    return reply;
  };

  return forActions<Call, Json>({
    async PutParameter(call, next) {
      const key = keyOf(call, call.params.Name);
      checkValue(call.params);
      // AWS asks for this wait without saying what goes wrong otherwise, so refusing is the one way to notice.
      if (clock.now() - (deletedAt.get(key) ?? -Infinity) < NAME_RESTS_MS) {
        throw new AwsError('TooManyUpdates', 'A parameter of this name was deleted less than 30 seconds ago.');
      }
      const reply = await next(call);
      writtenAt.set(key, clock.now());
      return reply;
    },
    GetParameter: read,
    GetParameters: read,
    GetParametersByPath: read,
    DeleteParameter: remove,
    DeleteParameters: remove,
  });
}
