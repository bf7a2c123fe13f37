import type { KubeApi } from '../../kube/index.js';
import { Secret } from '../../resources/core/index.js';

interface RegistryLogin {
  readonly name: string;
  readonly namespace: string;
  readonly registry: string;
  readonly username: string;
  readonly password: string;
}

const base64 = (text: string): string => Buffer.from(text).toString('base64');

export async function storePullSecret(api: KubeApi, login: RegistryLogin): Promise<void> {
  const { name, namespace, registry, username, password } = login;
  const auths = { [registry]: { username, password, auth: base64(`${username}:${password}`) } };
  await api.apply(Secret, {
    metadata: { name, namespace },
    type: 'kubernetes.io/dockerconfigjson',
    data: { '.dockerconfigjson': base64(JSON.stringify({ auths })) },
  });
}
