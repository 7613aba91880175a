/** From HTTP to committed, against a bare COPY of the same rows into the same table. It reports the median of ROUNDS, and ONLY picks cases. */
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import postgres from 'postgres';
import { openCluster } from '../lib/store/db/embedded/cluster';
import { cleanUp } from '../shim/test/support/harness';
import { makeSite } from '../test/support/site';
import { cpuMs, encode, postAll, timed } from './support/traffic';

const BATCH = 512;
const SENDERS = 16;
const ROUNDS = Number(process.env.ROUNDS ?? 5);
const COPIES = 3;
const BATCHES = { warmUp: 40, timed: 400 };

// Each holds one of 20 servers' calls of one second, as at 10,000 calls a second.
const batches = (encoding, count, from) =>
  Array.from({ length: count }, (_, at) =>
    encode(
      encoding,
      `server-${at % 20}`,
      Array.from({ length: BATCH }, (_call, nth) => from + Math.floor(at / 20) * 1_000 + nth * 1.9),
    ),
  );

async function connect({ databaseUrl, directory }) {
  if (databaseUrl) {
    const sql = postgres(databaseUrl, { max: 1 });
    return {
      run: (text) => sql.unsafe(text),
      dump: async (query) => buffer(await sql.unsafe(`copy (${query}) to stdout`).readable()),
      copy: async (rows) => pipeline(Readable.from([rows]), await sql`copy spans from stdin`.writable()),
      close: () => sql.end(),
    };
  }
  const client = await openCluster(`${directory}/postgres`);
  return {
    run: async (text) => (await client.query(text)).rows,
    dump: async (query) => (await client.query(`copy (${query}) to '/dev/blob'`)).blob,
    copy: (blob) => client.query("copy spans from '/dev/blob'", [], { blob }),
    close: () => client.close(),
  };
}

async function measure(engine, encoding) {
  const site = await makeSite(engine);
  const dashboard = await site.start();
  const start = Date.now() - 20_000;
  const [warmUp, requests] = [
    batches(encoding, BATCHES.warmUp, start - 5_000),
    batches(encoding, BATCHES.timed, start),
  ];
  await postAll(dashboard.url, warmUp, SENDERS);
  const busy = () => [cpuMs(dashboard.child.pid), site.postgres ? cpuMs(site.postgres.pid()) : 0];
  const before = busy();
  const ownMs = await timed(() => postAll(dashboard.url, requests, SENDERS));
  const [appMs, postgresMs] = busy().map((ms, at) => ms - before[at]);
  await dashboard.stop();

  const { run, dump, copy, close } = await connect(site);
  const spans = (where) =>
    dump(`select * from spans where ended_at ${where} '${new Date(start).toISOString()}'`);
  const [early, rows] = [await spans('<'), await spans('>=')];
  // For about as long as ingest ran, so that both meet the machine's fast and slow moments.
  const copies = [];
  while (copies.length < COPIES) {
    await run('truncate spans');
    await copy(early);
    copies.push(await timed(() => copy(rows)));
  }
  const copyMs = copies.reduce((sum, ms) => sum + ms) / COPIES;
  const [{ count }] = await run('select count(*)::int from spans');
  await close();
  if (count !== (BATCHES.warmUp + BATCHES.timed) * BATCH) throw new Error(`${count} rows were stored`);
  const rate = (ms) => Math.round((BATCHES.timed * BATCH) / (ms / 1_000));
  const each = (ms) => Math.round((ms * 1_000) / (BATCHES.timed * BATCH));
  return {
    'calls/s': rate(ownMs),
    'COPY, rows/s': rate(copyMs),
    ratio: Number((copyMs / ownMs).toFixed(2)),
    'of the best COPY': Number((Math.min(...copies) / ownMs).toFixed(2)),
    'µs a call: Tailwatch': each(appMs),
    Postgres: each(postgresMs),
    COPY: each(copyMs),
  };
}

const results = {};
for (const engine of ['postgres', 'pglite']) {
  for (const encoding of ['JSON', 'protobuf']) {
    const name = `${engine}, ${encoding}`;
    if (!name.match(process.env.ONLY ?? '')) continue;
    const rounds = [];
    while (rounds.length < ROUNDS) rounds.push(await measure(engine, encoding).finally(cleanUp));
    const sorted = rounds.toSorted((a, b) => a.ratio - b.ratio);
    results[name] = { ...sorted[(ROUNDS - 1) >> 1], rounds: sorted.map(({ ratio }) => ratio).join(' ') };
  }
}
console.table(results);
