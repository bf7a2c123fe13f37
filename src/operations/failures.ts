// Failures that any command can meet, in words that name the cause and the remedy.
import { getSystemErrorMap } from 'node:util';
import { KubeUpError, messageOf, systemCode } from '../base/errors.js';

const UNWRITABLE = ['EROFS', 'EACCES', 'EPERM', 'ENOTDIR', 'EEXIST'];
const FULL = ['ENOSPC', 'EDQUOT'];

/** Any other error is returned as it is. */
export function explainFileFailure(cause: unknown): unknown {
  const code = systemCode(cause) ?? '';
  if (![...UNWRITABLE, ...FULL].includes(code)) return cause;
  const { path, syscall = '', errno = 0 } = cause as NodeJS.ErrnoException;
  // The same codes come from sockets, and from starting a program.
  if (syscall.startsWith('spawn') || (!path && !FULL.includes(code))) return cause;
  const mend = FULL.includes(code) ? 'Free some disk space' : 'Make that place a folder that you can write to';
  return new KubeUpError(`Cannot use ${path ?? 'the disk'}: ${getSystemErrorMap().get(errno)?.[1] ?? code}.`, {
    cause,
    remedy: `${mend}, and run the command again. KUBE_UP_HOME moves kube-up's own files to another folder.`,
  });
}

/** The API server says that it could not reach a webhook only in words. Any other error is returned as it is. */
export function explainAbsentController(cause: unknown): unknown {
  if (!/failed calling webhook "[^"]+\.kube-up\.dev"/.test(messageOf(cause))) return cause;
  const progress = cause instanceof KubeUpError && cause.remedy ? `${cause.remedy} ` : 'Nothing was changed. ';
  return new KubeUpError('The controller does not answer, and it must check each change to a fleet or a server.', {
    cause,
    remedy: `${progress}Matches go on. Try again in a minute, or read \`kube-up logs controller\`.`,
  });
}
