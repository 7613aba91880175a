import { expect, test } from 'vitest';
import { serversToMap } from './dependency-map';

const calling = (lost) => ({
  servers: Object.entries(lost).map(([server, waitingLostMs]) => ({
    server,
    environment: 'prod',
    waitingLostMs,
  })),
});

test('a client whose servers cost little still has one on the map', () => {
  const { servers, isCut } = serversToMap(
    [calling({ a: 9, b: 8, c: 7 }), calling({ d: 1, e: 0 }), calling({ b: 2 })],
    3,
  );
  expect(servers.map(({ links, lostMs }) => [links[0].dependency.server, lostMs])).toEqual([
    ['b', 10],
    ['a', 9],
    ['d', 1],
  ]);
  expect(isCut).toBe(true);
});
