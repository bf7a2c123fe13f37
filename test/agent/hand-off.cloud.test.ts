// The real plugin's record, read by the agent's own code. It is in this suite because the plugin needs jq and curl.
import { execa } from 'execa';
import fc from 'fast-check';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { HandOff, parseRecord } from '../../src/agent/pods/hand-off.js';
import { KubeUpError } from '../../src/base/errors.js';
import { packagePath } from '../../src/base/package-files.js';
import { ANNOTATIONS } from '../../src/resources/index.js';
import { stored } from '../interfaces/stored.js';
import { damaged, jumbleOf, seeded } from '../support/properties.js';
import { temporaryFolder } from '../support/temporary.js';

const name = fc.stringMatching(/^[a-z0-9][a-z0-9.-]{0,20}$/);
const port = fc.integer({ min: 1, max: 65535 });
const awkward = jumbleOf([...'a "\'\\\n$*;=é', '%s', '\\n', '$(echo)', '`echo`'], 6).map((text) => `\\n%s${text}`);
const pods = fc.record({
  namespace: name,
  name,
  podUid: fc.uuid(),
  serverUid: awkward,
  network: name.map((id) => `/run/netns/${id}`),
  ips: fc.array(fc.ipV4(), { maxLength: 2 }),
  ports: fc.record({ grpc: port, http: port }),
});

test("the agent reads the pod that the plugin was told of, whatever the pod's other annotations hold", async () => {
  const folder = await temporaryFolder();
  const handOff = new HandOff(folder);
  await mkdir(handOff.folders.pods);
  const pluginSocket = createServer((_, response) => response.end()).listen(join(folder, 'agent.sock'));
  onTestFinished(() => void pluginSocket.close());
  await once(pluginSocket, 'listening');

  const property = fc.asyncProperty(pods, fc.dictionary(awkward, awkward, { maxKeys: 3 }), async (pod, others) => {
    const prevResult = { cniVersion: '1.0.0', ips: pod.ips.map((ip) => ({ address: `${ip}/24` })), dns: others };
    const ours = {
      [ANNOTATIONS.sdkPorts]: `${pod.ports.grpc},${pod.ports.http}`,
      [ANNOTATIONS.serverUid]: pod.serverUid,
    };
    const runtimeConfig = { 'io.kubernetes.cri.pod-annotations': { ...others, ...ours } };
    const { stdout } = await execa(packagePath('templates/agent/cni-plugin.sh'), {
      input: JSON.stringify({ prevResult, runtimeConfig }),
      env: {
        KUBE_UP_AGENT_FOLDER: folder,
        CNI_COMMAND: 'ADD',
        CNI_CONTAINERID: 'sandbox',
        CNI_NETNS: `/var${pod.network}`,
        CNI_ARGS: `K8S_POD_UID=${pod.podUid};IgnoreUnknown=1;K8S_POD_NAME=${pod.name};K8S_POD_NAMESPACE=${pod.namespace}`,
      },
    });
    expect(JSON.parse(stdout)).toEqual(prevResult);
    expect(await handOff.read('sandbox')).toEqual(pod);
  });
  await fc.assert(property, { ...seeded(8), endOnFailure: true });
});

test('a damaged record gives a pod with two ports and a path, or a clear refusal', () => {
  const property = fc.property(damaged(JSON.stringify(JSON.parse(stored('hand-off.json')))), (text) => {
    try {
      const { ports, network } = parseRecord(text);
      expect(Object.values(ports).filter((number) => number >= 1 && number < 2 ** 16)).toHaveLength(2);
      expect(network).toMatch(/^\//);
    } catch (error) {
      if (!(error instanceof KubeUpError)) throw error;
      expect(error.message).toContain('not that of a game server');
    }
  });
  fc.assert(property, seeded(300));
});
