/** The fleet's answer for 50 servers and half an hour, at 100,000 calls and then at a million. */
import postgres from 'postgres';
import { cleanUp, later } from '../shim/test/support/harness';
import { makeSite } from '../test/support/site';
import { fill, medianMs, sizeOf } from './support/history';
import { encode, postAll } from './support/traffic';

const lateCalls = (end) => Array.from({ length: 50 }, (_, at) => encode('protobuf', `server-${at}`, [end]));

try {
  const site = await makeSite('postgres');
  const dashboard = await site.start();
  const to = Date.now();
  const results = [];
  for (const calls of [100_000, 900_000]) {
    await fill(dashboard.url, { servers: 50, calls, from: to - 1_800_000, to, traced: true });
    const ask = () =>
      dashboard.get(
        `/api/v1/servers?from=${new Date(to - 1_800_000).toISOString()}&to=${new Date(to).toISOString()}`,
      );
    // Each server has a call from the range's start, so that nothing that was remembered can be used.
    const ms = await medianMs(ask, 31, () => postAll(dashboard.url, lateCalls(to - 1_800_000), 16));
    const counted = (await ask()).servers.reduce((sum, server) => sum + server.calls, 0);
    results.push({ calls: counted, ms, ratio: Number((ms / (results[0]?.ms ?? ms)).toFixed(2)) });
  }
  console.table(results);
  const sql = postgres(site.databaseUrl);
  later(() => sql.end());
  console.table({ 'spans that have a parent': await sizeOf(sql, 'spans') });
} finally {
  await cleanUp();
}
