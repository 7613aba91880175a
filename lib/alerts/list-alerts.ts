import { and, gte, lt } from 'drizzle-orm';
import type { z } from 'zod';
import { idsOf, pick } from '../model/collections';
import { frame, frameOf } from '../model/frame';
import { each, flag, maybeText, maybeTime, named, number, object, text } from '../model/shapes';
import { iso, isoOrNull, type Range } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { isFiring } from '../store/servers/end-alerts';
import { chooseServers } from '../store/servers/find-server';
import { routes } from './deliver/route';
import { SEVERITIES } from './detect/severity';
import { type Channel, failureOf, failureSchema } from './settings/channel';
import type { AlertSetup } from './settings/setup';
import { readChannels } from './settings/stored';
import type { ServerAlert } from './state/alert';
import { alertFactsSchema, factsOf, findingFacts, routedAs } from './state/facts';
import { type Silence, silencedUntil } from './state/silence';
import { readAlerts, readSilences } from './state/store-alerts';
import { readChannelStates } from './state/store-state';

const DEFAULT_LIMIT = 200;

export const alertSchema = named(
  'Alert',
  alertFactsSchema.extend({
    resolvedByHand: flag,
    groupId: maybeText,
    ...each(maybeTime, 'endedAt', 'silencedUntil'),
    silencedBy: maybeText,
    /** What each rule found, as it stood at its worst. */
    findings: object({ ...findingFacts, clearedAt: maybeTime }).array(),
    /** The names of the channels whose routes take the alert. */
    channels: text.array(),
  }),
);
export type AlertView = z.infer<typeof alertSchema>;

export const alertListSchema = object({
  ...frame,
  /** Firing alerts, the worst and then the newest first; then those that were resolved in the range. */
  alerts: alertSchema.array(),
  /** How many channels there are. With none, nobody is paged. */
  channels: number,
  /** The channels whose last message did not arrive. */
  failingChannels: failureSchema.extend(each(text, 'id', 'name')).array(),
  configProblem: failureSchema
    .nullable()
    .describe('Why the configuration file cannot be used. Its last good settings stay in force.'),
});
export type AlertList = z.infer<typeof alertListSchema>;

function viewOf(
  one: ServerAlert,
  channels: readonly Channel[],
  silences: readonly Silence[],
  baseUrl: string,
  now: number,
): AlertView {
  const { alert } = one;
  const until = alert.resolvedAt === null ? silencedUntil(one, silences, now) : null;
  return {
    ...factsOf(one, baseUrl),
    findings: alert.findings.map((finding) => ({
      ...pick(finding, 'rule', 'severity', 'tool', 'summary', 'count', 'of', 'baseline'),
      since: iso(finding.since),
      firedAt: iso(finding.firedAt),
      clearedAt: isoOrNull(finding.clearedAt),
    })),
    groupId: alert.groupId,
    endedAt: isoOrNull(alert.endedAt),
    resolvedByHand: alert.byHand,
    silencedUntil: isoOrNull(until),
    silencedBy: silences.find(({ expiresAt }) => expiresAt === until)?.createdBy ?? null,
    channels: channels
      .filter((channel) => routes(channel, routedAs(one), alert.severity))
      .map((channel) => channel.name),
  };
}

interface AlertQuery {
  range: Range;
  server?: string;
  environment?: string;
  state?: 'firing' | 'resolved';
  limit?: number;
}

export async function listAlerts(
  db: Db,
  setup: AlertSetup,
  query: AlertQuery,
  now: number,
): Promise<AlertList> {
  const { range, state, limit = DEFAULT_LIMIT } = query;
  const servers = (query.server ?? query.environment) ? await chooseServers(db, query) : undefined;
  const mine = servers && isAmong(alerts.serverId, idsOf(servers));
  const [firing, resolved, channels, silences, states] = await Promise.all([
    state === 'resolved' ? [] : readAlerts(db, and(mine, isFiring)),
    state === 'firing'
      ? []
      : readAlerts(db, and(mine, gte(alerts.resolvedAt, range.from), lt(alerts.since, range.to)), limit),
    readChannels(db, setup),
    readSilences(db, now),
    readChannelStates(db),
  ]);
  const worstFirst = firing.toSorted(
    (a, b) => SEVERITIES.indexOf(a.alert.severity) - SEVERITIES.indexOf(b.alert.severity),
  );
  // An alert that resolves between the two reads is in both.
  const each = new Map([...worstFirst, ...resolved].map((one) => [one.alert.id, one]));
  return {
    alerts: Array.from(each.values(), (one) => viewOf(one, channels, silences, setup.baseUrl, now)),
    channels: channels.length,
    failingChannels: channels.flatMap(({ id, name }) => {
      const failure = failureOf(states.get(id));
      return failure ? { id, name, ...failure } : [];
    }),
    configProblem: setup.configProblem
      ? { ...setup.configProblem, since: iso(setup.configProblem.since) }
      : null,
    ...frameOf(range, now),
  };
}

export async function describeAlert(
  db: Db,
  setup: AlertSetup,
  one: ServerAlert,
  now: number,
): Promise<AlertView> {
  return viewOf(one, await readChannels(db, setup), await readSilences(db, now), setup.baseUrl, now);
}
