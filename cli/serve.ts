import { AsyncLocalStorage } from 'node:async_hooks';
import { hostname } from 'node:os';
import { Evaluator } from '../lib/alerts/evaluate';
import { RULES } from '../lib/alerts/rules';
import type { AlertConfig } from '../lib/alerts/settings/setup';
import { SharedAnswers } from '../lib/api/live/shared-answers';
import { Watchers } from '../lib/api/live/watchers';
import { provideRuntime } from '../lib/api/runtime';
import { ProbeProcess } from '../lib/ingest/probes/probe-process';
import { Ingest } from '../lib/ingest/queue';
import { SilenceWatch } from '../lib/ingest/silence';
import { SECOND } from '../lib/model/time';
import { Sessions } from '../lib/store/access/sessions';
import { TokenCache } from '../lib/store/access/token-cache';
import type { Db } from '../lib/store/db/database';
import { unlessStalled } from '../lib/store/db/health';
import { storeRetention } from '../lib/store/db/retention';
import { readStateMark } from '../lib/store/db/state-mark';
import { OverrideFeed } from '../lib/store/overrides/feed';
import type { GrpcState } from '../lib/views/status/describe-status';
import { startAlerting } from './alerting';
import { repeat } from './background';
import { type Address, type Storage, storageSettingsOf, traceLinkOf } from './config';
import { startHousekeeping } from './housekeeping';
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

const EVERY_ADDRESS = /\/\/(0\.0\.0\.0|\[::\]):/;

export async function serve(
  address: Address,
  storage: Storage,
  config: AlertConfig,
  cleanups: Cleanups,
): Promise<{ url: string; description: string; db: Db; grpc: GrpcState }> {
  const traceLink = traceLinkOf(process.env);
  const storageSettings = storageSettingsOf(process.env);
  const log = createLog(process.env, process.stderr);
  const dev = process.env.TAILWATCH_DEV === '1';
  // The port comes first, so that a clash leaves the data untouched.
  const front = await listen(address);
  const database = await openDatabase(storage);
  cleanups.push(() => database.close());

  const { db, dbIn, slowDb, ping, description } = database;
  const urgentDb = dbIn('urgent');
  const { signIn } = address;
  const now = Date.now;
  const report = createReporter(log, now);
  const answers = new SharedAnswers(now);
  const watchers = new Watchers(
    answers,
    () => unlessStalled(readStateMark(db), ping).catch(() => undefined),
    now,
  );
  const ingest = new Ingest(database, now, report, () => watchers.poke());
  const silence = new SilenceWatch(urgentDb, ingest);
  const tokens = new TokenCache(urgentDb);
  const { retentionDays, diskBytes } = storageSettings;
  if (retentionDays) await storeRetention(db, retentionDays);
  cleanups.push(await startHousekeeping(database, now, report));
  const overrides = new OverrideFeed(urgentDb, now);
  // An answer from before the first read would end every override.
  await overrides.refresh();
  const baseUrl = signIn?.publicUrl ?? front.url.replace(EVERY_ADDRESS, `//${hostname()}:`);
  const alerting = { ...config, baseUrl };
  const evaluator = new Evaluator(urgentDb, alerting, RULES, { report });
  const probeProcess = new ProbeProcess(report);
  const grpc = await listenForGrpc(address, { ingest, now, ping, report }, signIn && tokens);
  const sessions =
    signIn && new Sessions(database, { ...signIn, policy: signIn.oidc && policyOf(signIn.oidc) });
  const runtime = {
    db,
    dbIn,
    slowDb,
    ping,
    storage: description,
    freeBytes: (used: number) => (diskBytes ? Math.max(0, diskBytes - used) : database.freeBytes?.()),
    grpc: grpc.state,
    ingest,
    alerting,
    runProbe: probeProcess.run,
    evaluatedAt: () => evaluator.succeededAt,
    traceLink,
    refreshTokens: () => tokens.refresh(),
    overrides,
    sessions,
    pendingRequests: { urgent: 0, people: 0, background: 0 },
    readerSignal: new AsyncLocalStorage<AbortSignal>(),
    answers,
    watchers,
    now,
    report,
  };
  provideRuntime(runtime);
  const guard = sessions && { tokens, sessions, publicUrl: signIn.publicUrl, oidc: signIn.oidc };
  const loops = [
    repeat(SECOND, () => silence.check(now()), report),
    // This is how a change on another replica arrives.
    repeat(SECOND, () => overrides.refresh(), report),
    repeat(5 * SECOND, async () => answers.forgetOld(), report),
    ...(guard ? [repeat(SECOND, () => tokens.refresh().then(() => tokens.saveLastUse(now())), report)] : []),
  ];
  cleanups.push(
    () => ingest.drain(),
    () => probeProcess.stop(),
    ...(await startProbing(runtime)),
    ...startAlerting(runtime, evaluator),
    // The check for silent instances stops with the listener, or it would blame those whose heartbeats are refused.
    () => Promise.all([front.close(), grpc.close(), ...loops.map((stop) => stop())]),
    () => watchers.close(),
    () => overrides.close(),
  );
  front.open(gate(runtime, guard, dev, await openDispatch(front, runtime, dev)));
  log.info({ url: front.url, grpcPort: grpc.state.port, database: description }, 'started');
  cleanups.push(() => log.info('stopping'));
  return { url: front.url.replace(EVERY_ADDRESS, '//127.0.0.1:'), description, db, grpc: grpc.state };
}
