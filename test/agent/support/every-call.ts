// Two tours of the SDK's request-and-reply calls. The same ones run against the bare server and in real pods.
import { expect } from 'vitest';
import type { RestCall, SdkCall, Shown } from './clients.js';

export async function tourWithOfficialSdk(sdk: SdkCall) {
  const shown = () => sdk<Shown>('getGameServer');
  const expectState = (state: string) => expect.poll(async () => (await shown()).status.state).toBe(state);

  await sdk('ready');
  await expectState('Ready');
  await sdk('reserve', 0);
  await expectState('Reserved');
  await sdk('reserve', 1);
  await expectState('Ready');
  await sdk('allocate');
  await expectState('Allocated');

  await sdk('setLabel', 'map', 'dust');
  await sdk('setAnnotation', 'motd', 'héllo "all"\n');
  await expect
    .poll(async () => (await shown()).objectMeta.annotationsMap)
    .toContainEqual(['agones.dev/sdk-motd', 'héllo "all"\n']);
  expect((await shown()).objectMeta.labelsMap).toContainEqual(['agones.dev/sdk-map', 'dust']);
  await expect(sdk('setLabel', 'map', 'two words')).rejects.toThrow('INVALID_ARGUMENT');

  await sdk('beta.incrementCounter', 'rooms', 4);
  await sdk('beta.decrementCounter', 'rooms', 2);
  expect(await sdk('beta.getCounterCount', 'rooms')).toBe(3);
  await sdk('beta.setCounterCapacity', 'rooms', 20);
  await sdk('beta.setCounterCount', 'rooms', 15);
  expect(await sdk('beta.getCounterCapacity', 'rooms')).toBe(20);
  await expect(sdk('beta.incrementCounter', 'rooms', 6)).rejects.toThrow('UNKNOWN: out of range');

  await sdk('beta.appendListValue', 'teams', 'blue');
  await sdk('beta.deleteListValue', 'teams', 'red');
  await sdk('beta.setListCapacity', 'teams', 5);
  expect(await sdk('beta.getListValues', 'teams')).toEqual(['blue']);
  expect(await sdk('beta.getListLength', 'teams')).toBe(1);
  expect(await sdk('beta.getListCapacity', 'teams')).toBe(5);
  expect(await sdk('beta.listContains', 'teams', 'red')).toBe(false);

  await sdk('alpha.setPlayerCapacity', 4);
  expect(await sdk('alpha.getPlayerCapacity')).toBe(4);
  expect(await sdk('alpha.playerConnect', 'ann')).toBe(true);
  expect(await sdk('alpha.playerConnect', 'bob')).toBe(true);
  expect(await sdk('alpha.playerConnect', 'bob')).toBe(false);
  expect(await sdk('alpha.playerDisconnect', 'ann')).toBe(true);
  expect(await sdk('alpha.playerDisconnect', 'ann')).toBe(false);
  expect(await sdk('alpha.isPlayerConnected', 'bob')).toBe(true);
  expect(await sdk('alpha.getPlayerCount')).toBe(1);
  expect(await sdk('alpha.getConnectedPlayers')).toEqual(['bob']);
}

export async function tourWithRest(rest: RestCall) {
  const ok = async (...call: Parameters<RestCall>) => {
    const reply = await rest(...call);
    expect(reply).toMatchObject({ status: 200 });
    return reply.body as unknown;
  };
  const expectShown = (part: object) => expect.poll(() => ok('GET', '/gameserver')).toMatchObject(part);

  expect(await ok('POST', '/health', {})).toEqual({});
  await ok('POST', '/ready', {});
  await expectShown({ status: { state: 'Ready' } });
  await ok('POST', '/reserve');
  await expectShown({ status: { state: 'Reserved' } });
  await ok('POST', '/reserve', { seconds: '1' });
  await expectShown({ status: { state: 'Ready' } });
  await ok('POST', '/allocate', {});
  await expectShown({ status: { state: 'Allocated' } });

  await ok('PUT', '/metadata/label', { key: 'map', value: 'dust' });
  await ok('PUT', '/metadata/annotation', { key: 'motd', value: 'héllo "all"\n' });
  await expectShown({
    object_meta: { labels: { 'agones.dev/sdk-map': 'dust' }, annotations: { 'agones.dev/sdk-motd': 'héllo "all"\n' } },
  });

  const rooms = '/v1beta1/counters/rooms';
  expect(await ok('PATCH', rooms, { countDiff: -1 })).toEqual({ name: 'rooms', count: '0', capacity: '10' });
  await ok('PATCH', rooms, { count: '15', capacity: 20 });
  expect(await ok('GET', rooms)).toEqual({ name: 'rooms', count: '15', capacity: '20' });

  const teams = '/v1beta1/lists/teams';
  await ok('PATCH', teams, { values: ['red', 'green'] });
  expect(await ok('POST', `${teams}:addValue`, { value: 'blue' })).toMatchObject({ values: ['red', 'green', 'blue'] });
  await ok('POST', `${teams}:removeValue`, { value: 'red' });
  await ok('POST', `${teams}:removeValue`, { value: 'green' });
  await ok('PATCH', teams, { capacity: '5' });
  expect(await ok('GET', teams)).toEqual({ name: 'teams', capacity: '5', values: ['blue'] });

  await ok('PUT', '/alpha/player/capacity', { count: 4 });
  expect(await ok('GET', '/alpha/player/capacity')).toEqual({ count: '4' });
  expect(await ok('POST', '/alpha/player/connect', { playerID: 'a/n n' })).toEqual({ bool: true });
  expect(await ok('GET', '/alpha/player/connected/a%2Fn%20n')).toEqual({ bool: true });
  await ok('POST', '/alpha/player/connect', { playerID: 'bob' });
  expect(await ok('POST', '/alpha/player/disconnect', { playerID: 'a/n n' })).toEqual({ bool: true });
  expect(await ok('GET', '/alpha/player/connected/ann')).toEqual({ bool: false });
  expect(await ok('GET', '/alpha/player/count')).toEqual({ count: '1' });
  expect(await ok('GET', '/alpha/player/connected')).toEqual({ list: ['bob'] });
}

/** What either tour leaves in the GameServer. */
export const AFTER_TOUR = {
  metadata: { labels: { 'agones.dev/sdk-map': 'dust' } },
  status: {
    state: 'Allocated',
    counters: { rooms: { count: 15, capacity: 20 } },
    lists: { teams: { capacity: 5, values: ['blue'] } },
    players: { count: 1, capacity: 4, ids: ['bob'] },
  },
};
