import { Evaluator } from '../lib/alerts/evaluate';
import type { AlertConfig } from '../lib/alerts/settings/setup';
import type { Database } from '../lib/db/database';
import { applyRetention, dropOldTicks } from '../lib/db/retention';
import { recordIncidents } from '../lib/incidents/describe-incident';
import { Ingest } from '../lib/ingest/queue';
import { forgetOldInstances, SilenceWatch } from '../lib/live/silence';
import { provideRuntime } from '../lib/runtime';
import { HOUR, MINUTE, SECOND } from '../lib/time';
import { startAlerting } from './alerting';
import { createReporter, repeat } from './background';
import { type Address, type Storage, traceLinkOf } from './config';
import { type Front, listen } from './http';
import { packagePath } from './paths';

/** Things to undo, last first, when the command ends. */
export type Cleanups = (() => unknown)[];

async function openDatabase(storage: Storage): Promise<Database> {
  const migrations = packagePath('drizzle');
  if (storage.kind === 'server')
    return (await import('../lib/db/server')).openServer(storage.url, migrations);
  return (await import('../lib/db/embedded')).openEmbedded(storage.directory, migrations);
}

async function openPages(front: Front): Promise<void> {
  const dev = process.env.TAILWATCH_DEV === '1';
  Object.assign(process.env, { NODE_ENV: dev ? 'development' : 'production', NEXT_TELEMETRY_DISABLED: '1' });
  const { default: next } = await import('next');
  const { hostname, port } = new URL(front.url);
  const app = next({ dev, dir: packagePath(''), hostname, port: Number(port), httpServer: front.server });
  await app.prepare();
  const handle = app.getRequestHandler();
  front.open((request, response) => void handle(request, response));
}

export async function serve(
  address: Address,
  storage: Storage,
  config: AlertConfig,
  cleanups: Cleanups,
): Promise<{ url: string; description: string }> {
  const traceLink = traceLinkOf(process.env);
  // The port comes first, so that a clash leaves the data untouched.
  const front = await listen(address);
  const database = await openDatabase(storage);
  cleanups.push(() => database.close());

  const { db, description } = database;
  const now = Date.now;
  const report = createReporter(now);
  const ingest = new Ingest(db, now, (error) => {
    silence.missedSome(now());
    report(error);
  });
  const silence = new SilenceWatch(db, ingest);
  const tidy = async (): Promise<void> => {
    // First, since it needs the calls that are about to expire.
    while (await recordIncidents(db, now()));
    await applyRetention(db, now());
    await forgetOldInstances(db, now());
  };
  await tidy();
  const alerting = { ...config, baseUrl: front.url };
  const evaluator = new Evaluator(db, alerting);
  const runtime = {
    db,
    storage: description,
    ingest,
    alerting,
    evaluatedAt: () => evaluator.succeededAt,
    traceLink,
    now,
    report,
  };
  provideRuntime(runtime);
  cleanups.push(
    () => ingest.drain(),
    repeat(SECOND, () => silence.check(now()), report),
    repeat(MINUTE, () => dropOldTicks(db, now()).then(() => database.maintain()), report),
    ...startAlerting(runtime, evaluator),
    repeat(MINUTE, () => recordIncidents(db, now()), report),
    repeat(HOUR, tidy, report),
    () => front.close(),
  );
  await openPages(front);
  return { url: front.url, description };
}
