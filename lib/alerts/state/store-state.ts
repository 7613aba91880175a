/** Runs the state machine on the database: it reads the state, takes one step, and writes what changed. */
import { and, eq, gt, inArray, or, type SQL } from 'drizzle-orm';
import { keysWith } from '../../model/collections';
import { MINUTE } from '../../model/time';
import { alerts, channelStates, deliveries } from '../../store/db/alert-schema';
import { MERGE, updateRows, upsertRows } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { lock } from '../../store/db/locks';
import type { AlertingState, ChannelState, Delivery } from './draft';
import { type AlertingEvent, step } from './machine';
import { readAlerts, readSilences } from './store-alerts';

const ROWS_PER_STATEMENT = 500;

export type StoredDelivery = Delivery & { sequence: number };

/** The rows that an event can touch. An event about one message names them, so that it costs the same in a long queue. */
export interface Part {
  alertIds: readonly string[];
  channelId: string;
  deliveries: SQL | undefined;
}

export const isPending: SQL = eq(deliveries.state, 'pending');

export async function readChannelStates(db: Db, channelId?: string): Promise<Map<string, ChannelState>> {
  const rows = await db
    .select()
    .from(channelStates)
    .where(channelId === undefined ? undefined : eq(channelStates.channelId, channelId));
  return new Map(rows.map((row) => [row.channelId, row]));
}

async function readState(tx: Db, part: Part | undefined, now: number): Promise<AlertingState> {
  const known = await readAlerts(
    tx,
    part
      ? inArray(alerts.id, [...part.alertIds])
      : or(eq(alerts.settled, false), gt(alerts.resolvedAt, now - MINUTE)),
  );
  const queued = (await tx
    .select()
    .from(deliveries)
    .where(part ? and(eq(deliveries.channelId, part.channelId), part.deliveries) : isPending)
    .orderBy(deliveries.sequence)) as StoredDelivery[];
  return {
    alerts: new Map(known.map((one) => [one.alert.id, one])),
    outbox: new Map(queued.map((one) => [one.id, one])),
    channels: await readChannelStates(tx, part?.channelId),
  };
}

/** The values that are new or differ, and those that are gone. */
function changes<Value>(
  before: ReadonlyMap<string, Value>,
  after: ReadonlyMap<string, Value>,
): { changed: Value[]; gone: Value[] } {
  const differs = (old: Value | undefined, next: Value): boolean =>
    old !== next && JSON.stringify(old) !== JSON.stringify(next);
  return {
    changed: [...after].flatMap(([id, value]) => (differs(before.get(id), value) ? [value] : [])),
    gone: [...before].flatMap(([id, value]) => (after.has(id) ? [] : [value])),
  };
}

const isStored = (delivery: Delivery): delivery is StoredDelivery => 'sequence' in delivery;

async function writeOutbox(tx: Db, before: AlertingState, after: AlertingState): Promise<void> {
  const { changed, gone } = changes(before.outbox, after.outbox);
  const columns = keysWith(
    MERGE.replace,
    'notice',
    'state',
    'createdAt',
    'attempts',
    'nextAt',
    'triedAt',
    'result',
  );
  await updateRows(tx, deliveries, changed.filter(isStored), ['sequence'], columns);
  const added = changed.filter((one) => !isStored(one));
  for (let at = 0; at < added.length; at += ROWS_PER_STATEMENT)
    await tx.insert(deliveries).values(added.slice(at, at + ROWS_PER_STATEMENT));
  for (const { sequence } of gone.filter(isStored))
    await tx.delete(deliveries).where(eq(deliveries.sequence, sequence));
}

async function writeState(tx: Db, before: AlertingState, after: AlertingState): Promise<void> {
  const rowsOf = (state: AlertingState) =>
    new Map(Array.from(state.alerts, ([id, { alert }]) => [id, alert]));
  await upsertRows(tx, alerts, changes(rowsOf(before), rowsOf(after)).changed, ['id']);
  await writeOutbox(tx, before, after);
  const { changed, gone } = changes(before.channels, after.channels);
  await upsertRows(tx, channelStates, changed, ['channelId']);
  for (const { channelId } of gone)
    await tx.delete(channelStates).where(eq(channelStates.channelId, channelId));
}

/** Hands an event to the machine, and returns the state after it. */
export type Apply = (event: AlertingEvent, part?: Part) => Promise<AlertingState>;

/** Runs `work` in a transaction in which no other process changes alerts, deliveries or their settings. */
export function changeAlerting<Result>(
  db: Db,
  now: number,
  work: (apply: Apply, tx: Db) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    await lock(tx, 'alerts');
    const apply: Apply = async (event, part) => {
      const before = await readState(tx, part, now);
      const after = step(before, event, { now, silences: part ? [] : await readSilences(tx, now) });
      await writeState(tx, before, after);
      return after;
    };
    return work(apply, tx);
  });
}
