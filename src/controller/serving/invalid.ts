import type { Kind } from '../../base/kube-object.js';
import type { Status } from '../../kube/index.js';
import { fieldName, formatProblem, type Problem } from '../../resources/index.js';

const PROBLEMS_SHOWN = 20;

/** A refusal as the API server itself would word it, so that kubectl names each field. */
export function invalidStatus(
  { apiVersion, kind }: Partial<Kind>,
  problems: readonly Problem[],
  name?: string,
): Status {
  const shown = problems.slice(0, PROBLEMS_SHOWN);
  const causes = shown.map(({ path, message }) => ({ reason: 'FieldValueInvalid', field: fieldName(path), message }));
  const details = { name, kind, group: apiVersion?.split('/')[0], causes };
  const subject = name ? `${kind} "${name}"` : kind;
  const message = `${subject} is invalid: ${shown.map(formatProblem).join('; ')}`;
  return { code: 422, reason: 'Invalid', message, details };
}
