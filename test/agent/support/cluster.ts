import { afterAll, beforeAll, expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import type { KubeObject } from '../../../src/base/kube-object.js';
import { readTemplate } from '../../../src/base/package-files.js';
import { done, notYet, waitFor } from '../../../src/base/wait.js';
import { Namespace } from '../../../src/resources/core/index.js';
import { CustomResourceDefinition, gameServerResource, SYSTEM_NAMESPACE } from '../../../src/resources/index.js';
import { type ApiServer, startApiServer } from '../../support/api-server.js';

/** A real API server for the whole file, with the GameServer kind and the agent's own manifest. */
export function useApiServer(options?: Parameters<typeof startApiServer>[0]) {
  const cluster = {} as ApiServer;
  beforeAll(async () => {
    const { admin } = Object.assign(cluster, await startApiServer(options));
    await admin.create(Namespace, { metadata: { name: SYSTEM_NAMESPACE } });
    await admin.create(CustomResourceDefinition, gameServerResource.crd());
    for (const document of parseAllDocuments(readTemplate('manifests/agent.yaml'))) {
      const object = document.toJS() as Required<KubeObject>;
      const plural = `${object.kind.toLowerCase()}s`.replace(/ys$/, 'ies');
      await admin.create({ ...object, plural, namespaced: 'namespace' in object.metadata }, object);
    }
    await waitFor('the GameServer kind', { everyMs: 100, withinMs: 60_000 }, () =>
      admin.text({ path: '/apis/agones.dev/v1/gameservers' }).then(done, (error) => notYet(String(error))),
    );
  });
  afterAll(() => cluster.close());
  return cluster;
}

/** Waits until a fresh read of the object has these parts. */
export const expectEventually = (read: () => Promise<unknown>, parts: object) => expect.poll(read).toMatchObject(parts);
