/** Rules and channels: those of the configuration first, then those that were set in the browser. */
import { eq } from 'drizzle-orm';
import { RequestError } from '../../model/errors';
import { formatCount } from '../../model/format';
import { idOf, newId } from '../../model/ids';
import { InputError } from '../../model/input';
import { channels, ruleSettings, type SettingsTable } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import type { RuleSetting } from '../state/checks';
import { changeAlerting, readChannelStates } from '../state/store-state';
import {
  type Channel,
  type ChannelSetting,
  type ChannelView,
  failureOf,
  parseChannel,
  viewOfChannel,
} from './channel';
import { isSameName } from './channel-name';
import { receiverOf } from './receiver';
import { parseRule, type RuleView } from './rule';
import type { AlertConfig } from './setup';

const MAX_STORED = 1_000;

async function readAll<Value>(
  db: Db,
  table: SettingsTable,
): Promise<(Value & { id: string; source: 'browser' })[]> {
  const rows = await db.select().from(table).orderBy(table.createdAt, table.id);
  return rows.map(({ id, value }) => ({ ...(value as Value), id, source: 'browser' }));
}

export async function readRuleSettings(db: Db, config: AlertConfig): Promise<RuleView[]> {
  const fromFile = config.rules.map((rule, at): RuleView => ({ ...rule, id: `file:${at}`, source: 'file' }));
  return [...fromFile, ...(await readAll<RuleSetting>(db, ruleSettings))];
}

export async function readChannels(db: Db, config: AlertConfig): Promise<Channel[]> {
  return [...config.channels, ...(await readAll<ChannelSetting>(db, channels))];
}

export async function listChannels(db: Db, config: AlertConfig): Promise<ChannelView[]> {
  const states = await readChannelStates(db);
  return (await readChannels(db, config)).map((channel) => ({
    ...viewOfChannel(channel),
    failure: failureOf(states.get(channel.id)),
  }));
}

function storedId(given: string, what: string): string {
  if (/^(file:|environment(:|$))/.test(given))
    throw new RequestError(409, `this ${what} comes from the configuration, and can only be changed there`);
  return idOf(given, what);
}

/** Adds a value, or replaces the one with the id. Returns the id. */
async function save(
  db: Db,
  table: SettingsTable,
  what: string,
  id: string | undefined,
  value: object,
  now: number,
): Promise<string> {
  if (id === undefined && (await db.$count(table)) >= MAX_STORED)
    throw new RequestError(409, `there may be at most ${formatCount(MAX_STORED)} ${what}s`);
  const [row] =
    id === undefined
      ? await db.insert(table).values({ id: newId(), createdAt: now, value }).returning({ id: table.id })
      : await db
          .update(table)
          .set({ value })
          .where(eq(table.id, storedId(id, what)))
          .returning({ id: table.id });
  if (!row) throw new RequestError(404, `there is no ${what} with this id`);
  return row.id;
}

export async function saveRule(
  db: Db,
  id: string | undefined,
  input: unknown,
  now: number,
): Promise<RuleView> {
  const rule = parseRule(input);
  return { ...rule, id: await save(db, ruleSettings, 'rule', id, rule, now), source: 'browser' };
}

export function saveChannel(
  db: Db,
  config: AlertConfig,
  id: string | undefined,
  input: unknown,
  now: number,
): Promise<ChannelView> {
  return changeAlerting(db, now, async (apply, tx) => {
    const wanted = id === undefined ? undefined : storedId(id, 'channel');
    const all = await readChannels(tx, config);
    const old = all.find((one) => one.id === wanted);
    if (wanted && !old) throw new RequestError(404, 'there is no channel with this id');
    const setting = parseChannel(input, [], old);
    // A channel that shares its name already may keep it, so that nothing stands in the way of mending it.
    if (!(old && isSameName(old, setting)) && all.some((other) => isSameName(other, setting)))
      throw new InputError(['name'], 'is also that of another channel');
    const channel: Channel = {
      ...setting,
      id: await save(tx, channels, 'channel', id, setting, now),
      source: 'browser',
    };
    if (old)
      await apply({ type: 'channel edited', channel, hasMoved: receiverOf(old) !== receiverOf(channel) });
    return { ...viewOfChannel(channel), failure: null };
  });
}

export async function removeRule(db: Db, id: string): Promise<void> {
  await db.delete(ruleSettings).where(eq(ruleSettings.id, storedId(id, 'rule')));
}

export async function removeChannel(db: Db, given: string, now: number): Promise<void> {
  const channelId = storedId(given, 'channel');
  await changeAlerting(db, now, async (apply, tx) => {
    await tx.delete(channels).where(eq(channels.id, channelId));
    await apply({ type: 'channel removed', channelId });
  });
}
