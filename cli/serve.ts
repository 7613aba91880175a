import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Evaluator } from '../lib/alerts/evaluate';
import { RULES } from '../lib/alerts/rules';
import type { AlertConfig } from '../lib/alerts/settings/setup';
import { provideRuntime } from '../lib/api/runtime';
import { ProbeProcess } from '../lib/ingest/probes/probe-process';
import { Ingest } from '../lib/ingest/queue';
import { SilenceWatch } from '../lib/ingest/silence';
import { HOUR, MINUTE, SECOND } from '../lib/model/time';
import { Sessions } from '../lib/store/access/sessions';
import { TokenCache } from '../lib/store/access/token-cache';
import type { Db } from '../lib/store/db/database';
import { applyRetention, dropOldTicks } from '../lib/store/db/retention';
import { forgetOldInstances } from '../lib/store/servers/instances';
import { cleanOldTexts } from '../lib/store/upgrades/clean-texts';
import { recordIncidents } from '../lib/views/incident/describe-incident';
import type { GrpcState } from '../lib/views/status/describe-status';
import { startAlerting } from './alerting';
import { repeat } from './background';
import { type Address, type Storage, traceLinkOf } from './config';
import { openDispatch } from './http/dispatch';
import { gate } from './http/gate';
import { listen } from './http/listen';
import { listenForGrpc } from './http/listen-grpc';
import { createLog, createReporter } from './log';
import { policyOf } from './oidc/settings';
import { startProbing } from './probing';
import { openDatabase } from './storage';

/** Things to undo, last first, when the command ends. */
export type Cleanups = (() => unknown)[];

// A large database is cleaned while it serves, since a pager cannot stay down for that.
const CLEANING_WAIT_MS = 5 * SECOND;
const EVERY_ADDRESS = /\/\/(0\.0\.0\.0|\[::\]):/;

async function runRetention(db: Db, now: () => number): Promise<void> {
  // Incidents are recorded first, since they need the calls that are about to expire.
  while (await recordIncidents(db, now()));
  await applyRetention(db, now());
  await forgetOldInstances(db, now());
}

export async function serve(
  address: Address,
  storage: Storage,
  config: AlertConfig,
  cleanups: Cleanups,
): Promise<{ url: string; description: string; db: Db; grpc: GrpcState }> {
  const traceLink = traceLinkOf(process.env);
  const log = createLog(process.env, process.stderr);
  const dev = process.env.TAILWATCH_DEV === '1';
  // The port comes first, so that a clash leaves the data untouched.
  const front = await listen(address);
  const database = await openDatabase(storage);
  cleanups.push(() => database.close());

  const { db, slowDb, ping, description } = database;
  const { signIn } = address;
  const now = Date.now;
  const report = createReporter(log, now);
  const ingest = new Ingest(database, now, report);
  const silence = new SilenceWatch(db, ingest);
  const tokens = new TokenCache(db);
  // A backup under way can keep old partitions from being dropped, which is no reason not to start.
  await runRetention(slowDb, now).catch(report);
  const stopping = new AbortController();
  const cleaning = cleanOldTexts(db, stopping.signal).catch(report);
  cleanups.push(() => (stopping.abort(), cleaning));
  await Promise.race([cleaning, sleep(CLEANING_WAIT_MS)]);
  const baseUrl = signIn?.publicUrl ?? front.url.replace(EVERY_ADDRESS, `//${hostname()}:`);
  const alerting = { ...config, baseUrl };
  const evaluator = new Evaluator(db, alerting, RULES, { report });
  const probeProcess = new ProbeProcess(report);
  const grpc = await listenForGrpc(address, { ingest, now, ping, report }, signIn && tokens);
  const sessions =
    signIn && new Sessions(database, { ...signIn, policy: signIn.oidc && policyOf(signIn.oidc) });
  const runtime = {
    db,
    slowDb,
    ping,
    storage: description,
    grpc: grpc.state,
    ingest,
    alerting,
    runProbe: probeProcess.run,
    evaluatedAt: () => evaluator.succeededAt,
    traceLink,
    refreshTokens: () => tokens.refresh(),
    sessions,
    pendingRequests: 0,
    now,
    report,
  };
  provideRuntime(runtime);
  const guard = sessions && { tokens, sessions, publicUrl: signIn.publicUrl, oidc: signIn.oidc };
  const loops = [
    repeat(SECOND, () => silence.check(now()), report),
    repeat(MINUTE, () => dropOldTicks(db, now()).then(() => database.maintain()), report),
    repeat(MINUTE, () => recordIncidents(slowDb, now()), report),
    repeat(HOUR, () => runRetention(slowDb, now), report),
    ...(guard ? [repeat(SECOND, () => tokens.refresh().then(() => tokens.saveLastUse(now())), report)] : []),
  ];
  cleanups.push(
    () => ingest.drain(),
    () => probeProcess.stop(),
    ...(await startProbing(runtime)),
    ...startAlerting(runtime, evaluator),
    // The check for silent instances stops with the listener, or it would blame those whose heartbeats are refused.
    () => Promise.all([front.close(), grpc.close(), ...loops.map((stop) => stop())]),
  );
  front.open(gate(runtime, guard, dev, await openDispatch(front, runtime, dev)));
  log.info({ url: front.url, grpcPort: grpc.state.port, database: description }, 'started');
  cleanups.push(() => log.info('stopping'));
  return { url: front.url.replace(EVERY_ADDRESS, '//127.0.0.1:'), description, db, grpc: grpc.state };
}
