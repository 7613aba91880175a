import { nearestRank } from '../../test/support/spans';
import { encode, postAll, timed } from './traffic';

const BATCH = 500;

/** Sends calls that are spread evenly over the servers and the range, oldest first. */
export function fill(url, { servers, calls, from, to, traced }) {
  const rounds = calls / servers / BATCH;
  const gapMs = (to - from) / rounds / BATCH;
  function* requests() {
    for (let round = 0; round < rounds; round++) {
      for (let server = 0; server < servers; server++) {
        const ends = Array.from(
          { length: BATCH },
          (_, at) => from + (round * BATCH + at + server / servers) * gapMs,
        );
        yield encode('protobuf', `server-${server}`, ends, traced);
      }
    }
  }
  return postAll(url, requests(), 16);
}

/** The median, after one run that warms the caches. `prepare` is not timed. */
export async function medianMs(work, runs = 9, prepare?: () => unknown) {
  await work();
  const times = [];
  while (times.length < runs) {
    await prepare?.();
    times.push(await timed(work));
  }
  return Math.round(nearestRank(times, 50));
}

/** Indexes included, and for spans their traits. */
export async function sizeOf(sql, table) {
  const [{ rows, bytes }] = await sql`select (select count(*) from ${sql(table)})::float8 as rows,
    (select sum(pg_total_relation_size(relid)) from pg_partition_tree(${table}::text::regclass))::float8
    + ${Number(table === 'spans')} * pg_total_relation_size('span_traits') as bytes`;
  return { rows, MB: Math.round(bytes / 2 ** 20), 'bytes a row': Math.round(bytes / rows) };
}

/** Times each of the requests of `everyRequest`. */
export async function timeRequests(requests, runs = 5) {
  const results = [];
  for (const { name, prepare } of requests) {
    const times = [];
    while (times.length <= runs) times.push(await timed(await prepare()));
    results.push({ name, firstMs: Math.round(times.shift()), ms: Math.round(nearestRank(times, 50)) });
  }
  return results;
}
