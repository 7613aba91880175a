/** The peer for the fleet's answer: embedded ClickHouse, with the same calls in a narrow table. */
import { createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { later } from '../../shim/test/support/harness';
import { installPeer } from './peers';

/** Copies the calls from Postgres, and returns a function that gives each server's counts and quantiles in a range. */
export async function loadClickHouse(sql) {
  const { Session } = createRequire(path.join(installPeer('chdb@3.4'), 'index.js'))('chdb');
  const directory = mkdtempSync(path.join(tmpdir(), 'tailwatch-clickhouse-'));
  const [session, file] = [new Session(path.join(directory, 'data')), path.join(directory, 'calls.csv')];
  later(() => (session.close(), rmSync(directory, { recursive: true })));
  const calls = sql`copy (select server_id, round(date_part('epoch', coalesce(call_at, ended_at)) * 1000)::bigint,
    coalesce(call_ms, duration_ms), call_outcome from spans where call_outcome is not null) to stdout (format csv)`;
  await pipeline(await calls.readable(), createWriteStream(file));
  const columns = 'server UInt16, at Int64, ms Float32, outcome LowCardinality(String)';
  session.query(`create table calls (${columns}) engine = MergeTree order by at`);
  session.query(`insert into calls select * from file('${file}', CSV, '${columns}')`);
  session.query('optimize table calls final');
  return (from, to) =>
    JSON.parse(
      session.query(
        `select server, toUInt32(count()) as calls, countIf(outcome = 'timeout'), countIf(outcome = 'error'),
          quantilesIf(0.5, 0.95, 0.99)(ms, outcome != 'error')
        from calls where at >= ${Date.parse(from)} and at < ${Date.parse(to)} group by server`,
        'JSON',
      ),
    ).data;
}
