// The private half of the key that backups are encrypted to. It lies beside the records, where the masters' role cannot read.
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { createParameter, type Tags } from '../../aws/index.js';
import { MINUTE, SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import type { Store } from '../../records/store.js';
import type { Session } from '../session.js';

export const KEY_PARAMETER = 'backup-key';

export const keyParameterOf = ({ folder }: Store): string => `${folder}/${KEY_PARAMETER}`;

export const privateKeyIn = (store: Store): string | undefined =>
  store.parameters.find(({ name }) => name === keyParameterOf(store))?.value.trim();

/** Nothing, if the text is no private key. */
export const publicHalfOf = (privateKey: string): Promise<string | undefined> =>
  identityToRecipient(privateKey).catch(() => undefined);

export const damagedKey = (store: Store): KubeUpError =>
  new KubeUpError(`The SSM parameter ${keyParameterOf(store)} does not hold the key that backups are encrypted to.`, {
    remedy:
      'Put back its first version from its history in Parameter Store. ' +
      'Or delete it and run `kube-up up`, which makes a new key that opens only later backups.',
  });

export const missingKey = (store: Store): KubeUpError =>
  new KubeUpError(`The SSM parameter ${keyParameterOf(store)} is gone, and no backup can be read without it.`, {
    remedy: 'If you have a copy, store it there again as a SecureString. If not, `kube-up up` makes a new key.',
  });

/** Returns the public half of the key that SSM holds afterwards. A key that is there is never replaced. */
export async function ensureKey({ aws, clock, signal }: Session, store: Store, tags: Tags): Promise<string> {
  const stored = (): Promise<string> =>
    waitFor('SSM to list the key for backups', { clock, signal, everyMs: SECOND, withinMs: MINUTE }, async () => {
      const key = privateKeyIn(await store.reread(aws));
      return key ? done(key) : notYet('nothing');
    });
  const create = async (): Promise<string> => {
    const value = await generateX25519Identity();
    return (await createParameter(aws, { name: keyParameterOf(store), value, secret: true }, tags)) ? value : stored();
  };
  const recipient = await publicHalfOf(privateKeyIn(store) ?? (await create()));
  if (!recipient) throw damagedKey(store);
  return recipient;
}
