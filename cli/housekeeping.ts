/** The work that nobody waits for. It goes in short steps, and after everyone else. */
import { setTimeout as sleep } from 'node:timers/promises';
import { renewAdvice } from '../lib/advice/kept-advice';
import { HOUR, MINUTE, SECOND } from '../lib/model/time';
import { Summariser } from '../lib/store/calls/summariser';
import type { Database, Db } from '../lib/store/db/database';
import { applyRetention, dropOldTicks } from '../lib/store/db/retention';
import { forgetOldInstances } from '../lib/store/servers/instances';
import { finishMerges } from '../lib/store/servers/move-history';
import { cleanOldTexts } from '../lib/store/upgrades/clean-texts';
import { recordIncidents } from '../lib/views/incident/describe-incident';
import { repeat } from './background';

// A large database is cleaned while it serves, since a pager cannot stay down for that.
const CLEANING_WAIT_MS = 5 * SECOND;

async function runRetention(db: Db, now: () => number): Promise<void> {
  // Incidents are recorded first, since they need the calls that are about to expire.
  while (await recordIncidents(db, now()));
  await applyRetention(db, now());
  await forgetOldInstances(db, now());
}

/** Does what must come before the first request, and starts the rest. The returned function stops it. */
export async function startHousekeeping(
  database: Database,
  now: () => number,
  reportFault: (error: unknown) => void,
): Promise<() => Promise<unknown>> {
  const stopping = new AbortController();
  const report = (error: unknown): void => {
    if (!stopping.signal.aborted) reportFault(error);
  };
  const { slowDb } = database;
  const db = database.dbIn('background', stopping.signal);
  // A backup under way can keep old partitions from being dropped, which is no reason not to start.
  await runRetention(slowDb, now).catch(report);
  const cleaning = cleanOldTexts(db, stopping.signal).catch(report);
  await Promise.race([cleaning, sleep(CLEANING_WAIT_MS, undefined, { ref: false })]);
  const summariser = new Summariser(db);
  const loops = [
    repeat(5 * SECOND, () => renewAdvice(db, now()), report),
    repeat(10 * SECOND, () => summariser.catchUp(now()), report),
    // A merge is left unfinished only by a process that ended.
    repeat(10 * SECOND, () => finishMerges(db, now()), report),
    repeat(MINUTE, () => dropOldTicks(db, now()).then(() => database.maintain()), report),
    repeat(MINUTE, () => recordIncidents(db, now()), report),
    repeat(HOUR, () => runRetention(slowDb, now), report),
  ];
  return () => {
    stopping.abort();
    return Promise.all([cleaning, ...loops.map((stop) => stop())]);
  };
}
