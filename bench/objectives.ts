/** How often burn-rate alerts fire for a server that meets its objective, and what objectives cost in a large fleet. */
import { sql } from 'drizzle-orm';
import { BurnWatch, REFRESH_EVERY_MS } from '../lib/alerts/objectives/burn-watch';
import { parseEntries } from '../lib/alerts/servers/entry';
import { DAY, HOUR, MINUTE } from '../lib/model/time';
import { describeObjectiveOf } from '../lib/views/objectives/describe-objective';
import { listObjectives } from '../lib/views/objectives/list-objectives';
import { reviewWeek } from '../lib/views/review/review-week';
import { noteEverythingChanged } from '../lib/store/rollups/changes';
import { cleanUp } from '../shim/test/support/harness';
import { addToRollups } from '../test/support/rollups';
import { makeSite } from '../test/support/site';
import { seeded } from '../test/support/spans';
import { alertsAMonth } from './support/simulated-burn';
import { timed } from './support/traffic';

const MONTHS = Number(process.env.MONTHS ?? 50);
const SERVERS = Number(process.env.SERVERS ?? 1_000);

function falseAlerts() {
  const cases = [0.99, 0.999].flatMap((target) =>
    [1 / 6, 1, 10, 60, 600].map((perMinute) => ({ target, perMinute })),
  );
  return cases.map((one, at) => ({
    ...one,
    ...alertsAMonth({ ...one, rate: 1 - one.target, months: MONTHS }, seeded(at + 1)),
  }));
}

/** One server gets 40 days of calls, at 60 a minute. The others get copies of those of its rollups that any window reaches. */
async function fill(db, now) {
  const run = (text) => db.execute(sql.raw(text));
  await run(
    `insert into servers (name, environment, reports) select 'server-' || n, 'production', true from generate_series(1, ${SERVERS}) n`,
  );
  const random = seeded(1);
  const callsAt = (endedAt, count) =>
    Array.from({ length: 60 }, (_, at) => ({
      serverId: 1,
      seriesId: 1,
      endedAt,
      count,
      durationMs: 200 * Math.exp(random() + random() + random() - 1.5),
      outcome: at === 0 && random() < 0.1 ? 'error' : 'ok',
    }));
  await addToRollups(
    db,
    Array.from({ length: 26 * 60 }, (_, at) => callsAt(now - at * MINUTE, 1)).flat(),
    now,
  );
  await addToRollups(
    db,
    Array.from({ length: 39 * 24 }, (_, at) => callsAt(now - (26 + at) * HOUR, 60)).flat(),
    now,
  );
  const near = (ms, width) =>
    `bucket between to_timestamp(${(now - ms - width) / 1_000}) and to_timestamp(${(now - ms + width) / 1_000})`;
  for (const [table, reached] of Object.entries({
    day_rollups: 'true',
    hour_rollups: [0, 3 * DAY, 30 * DAY].map((ms) => near(ms, DAY)).join(' or '),
    minute_rollups: [0, 2 * HOUR, 6 * HOUR].map((ms) => near(ms, HOUR)).join(' or '),
  })) {
    await run(`create temporary table copied as select * from ${table} where series_id = 0 and (${reached})`);
    await run(
      `insert into ${table} select (jsonb_populate_record(copied, jsonb_build_object('server_id', n))).* from copied, generate_series(2, ${SERVERS}) n`,
    );
    await run('drop table copied');
  }
  await noteEverythingChanged(db, 1);
}

async function costs(engine) {
  const db = await (await makeSite(engine)).open();
  const now = Date.now();
  await db.transaction((tx) => fill(tx, now));
  const setup = { servers: parseEntries([{ objective: { target: '99%', under: '800ms' } }]), baseUrl: '' };
  const watch = new BurnWatch();
  const twice = async (work) => `${Math.round(await timed(work))}, then ${Math.round(await timed(work))}`;
  const figures = {
    'the list, ms': await twice(() => listObjectives(db, setup, {}, now)),
    'one burn-down, ms': await twice(() => describeObjectiveOf(db, setup, { server: 'server-1' }, now)),
    'the review, ms': await twice(() => reviewWeek(db, setup, {}, now, now)),
    'burn rates at a start, ms': Math.round(await timed(() => watch.refresh(db, setup, now))),
  };
  let ms = 0;
  for (let at = REFRESH_EVERY_MS; at <= MINUTE; at += REFRESH_EVERY_MS)
    ms += await timed(() => watch.refresh(db, setup, now + at));
  return { ...figures, 'burn rates of the next minute, ms': Math.round(ms) };
}

if (MONTHS > 0) console.table(falseAlerts());
if (SERVERS > 0)
  for (const engine of ['postgres', 'pglite'].filter((name) => name.match(process.env.ONLY ?? '')))
    console.log(engine, await costs(engine).finally(cleanUp));
