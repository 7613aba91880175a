/**
 * Times every API operation, MCP tool and page, on a small and a large fleet and on both databases, and prints the worst
 * first. ONLY picks the cases, MATCH the requests, and CALLS the size of the large fleet.
 */
import { cleanUp } from '../shim/test/support/harness';
import { startListener } from '../test/support/listener';
import { makeSite } from '../test/support/site';
import { causeAlert, everyRequest } from './support/every-request';
import { timeRequests } from './support/history';
import { fillFleet } from './support/mixed-fleet';

const FLEETS = {
  small: { servers: 5, calls: 20_000 },
  large: { servers: 200, calls: Number(process.env.CALLS ?? 5_000_000) },
};
const SETTINGS = ['shared_buffers=4GB', 'max_wal_size=8GB'];

async function measure(engine, fleet) {
  const { url } = await (await makeSite(engine, { settings: SETTINGS })).start();
  await fillFleet(url, fleet);
  const server = 'server-0';
  const scene = {
    server,
    alertId: (await causeAlert(url, server)).id,
    receiver: (await startListener()).url,
  };
  return timeRequests(
    (await everyRequest(url, scene)).filter(({ name }) => name.match(process.env.MATCH ?? '')),
  );
}

const rows = new Map();
for (const engine of ['postgres', 'pglite']) {
  for (const [size, fleet] of Object.entries(FLEETS)) {
    const title = `${engine}, ${size}`;
    if (!title.match(process.env.ONLY ?? '')) continue;
    for (const { name, firstMs, ms } of await measure(engine, fleet).finally(cleanUp)) {
      const row = rows.get(name) ?? { worstMs: 0, cells: {} };
      rows.set(name, {
        worstMs: Math.max(row.worstMs, ms),
        cells: { ...row.cells, [title]: `${ms} (${firstMs})` },
      });
    }
  }
}
console.log('Milliseconds: the median, and in brackets the first request.');
console.table(
  Object.fromEntries(
    [...rows].toSorted(([, a], [, b]) => b.worstMs - a.worstMs).map(([name, { cells }]) => [name, cells]),
  ),
);
