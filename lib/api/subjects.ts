/** How the audit record words what an id stands for. An id that stands for nothing is left to the operation to refuse. */
import { eq } from 'drizzle-orm';
import { scrub } from '../../protocol/scrub';
import { typeOf } from '../alerts/channels';
import { RULE_LABELS } from '../alerts/rules';
import { type Channel, type ChannelSetting, settingsOf } from '../alerts/settings/channel';
import { readChannels, readRuleSettings } from '../alerts/settings/stored';
import type { RuleSetting } from '../alerts/state/checks';
import type { ServerPattern } from '../alerts/state/server-pattern';
import { readAlerts, readSilences } from '../alerts/state/store-alerts';
import { describeBinding } from '../model/binding';
import { pick } from '../model/collections';
import { idOf } from '../model/ids';
import { listTokens } from '../store/access/tokens';
import { alerts, deliveries } from '../store/db/alert-schema';
import { aliases } from '../store/db/schema';
import type { QueryContext } from './attempt';

type WithId = QueryContext<object> & { params: { id: string } };

const among = <Item extends { id: string }>(all: Item[], id: string): Item | undefined =>
  all.find((one) => one.id === id || one.id === id.trim().toLowerCase());

const where = ({ server, environment }: ServerPattern): string =>
  describeBinding({ servers: server, environment });

const listed = (settings: object): string[] =>
  Object.entries(settings).flatMap(([key, value]) => (String(value ?? '') ? `${key} ${String(value)}` : []));

export async function alertSubject({ db, params }: WithId): Promise<string> {
  const [one] = await readAlerts(db, eq(alerts.id, idOf(params.id, 'alert')));
  if (!one) return params.id;
  const { alert, server } = one;
  return `${RULE_LABELS[alert.rule]} on ${server.name} in ${server.environment} (${alert.id})`;
}

export const describeSilence = (silence: ServerPattern & { rule?: string | null; reason: string }): string =>
  `${silence.rule ? RULE_LABELS[silence.rule] : 'Every rule'} on ${where(silence)}: ${scrub(silence.reason, 300)}`;

export async function silenceSubject({ db, params, now }: WithId): Promise<string> {
  const silence = among(await readSilences(db, now), params.id);
  return silence ? describeSilence(silence) : params.id;
}

/** No setting of a rule is a secret. */
export const describeRule = ({ rule, server, environment, ...settings }: RuleSetting): string =>
  [`${RULE_LABELS[rule]} on ${where({ server, environment })}`, ...listed(settings)].join(', ');

export async function ruleSubject({ db, alerting, params }: WithId): Promise<string> {
  const found = among(await readRuleSettings(db, alerting), params.id);
  if (!found) return params.id;
  const { id: _id, source: _source, ...rule } = found;
  return describeRule(rule);
}

/** It leaves out the settings of the channel's type, since each is a secret. */
export const describeChannel = (channel: ChannelSetting): string =>
  [
    `${channel.name} (${channel.type})`,
    ...listed(
      pick(channel, 'servers', 'environments', 'owners', 'severities', 'repeatMinutes', 'acknowledgements'),
    ),
  ].join(', ');

const findChannel = async ({ db, alerting, params }: WithId): Promise<Channel | undefined> =>
  among(await readChannels(db, alerting), params.id);

export async function channelSubject(context: WithId): Promise<string> {
  const channel = await findChannel(context);
  return channel ? describeChannel(channel) : context.params.id;
}

/** It says which secrets are replaced, since a new address sends the pages to somebody else. */
export async function channelEditSubject(context: WithId & { body: ChannelSetting }): Promise<string> {
  const [old, given] = [await findChannel(context), settingsOf(context.body)];
  if (!old) return context.params.id;
  const replaced = Object.keys(typeOf(context.body).settings).filter(
    (key) => given[key] && given[key] !== settingsOf(old)[key],
  );
  const news = replaced.length > 0 ? `New ${replaced.join(' and ')}: ` : '';
  return `${news}${describeChannel(context.body)}; it was ${describeChannel(old)}`;
}

export async function deliverySubject({ db, params }: WithId): Promise<string> {
  const [row] = await db
    .select({ channel: deliveries.channelName })
    .from(deliveries)
    .where(eq(deliveries.id, idOf(params.id, 'delivery')))
    .limit(1);
  return row ? `a message to ${row.channel} (${params.id})` : params.id;
}

export async function aliasSubject({ db, params }: WithId): Promise<string> {
  if (!/^\d{1,9}$/.test(params.id)) return params.id;
  const [alias] = await db
    .select()
    .from(aliases)
    .where(eq(aliases.id, Number(params.id)));
  return alias ? `${alias.name} in ${alias.environment}` : params.id;
}

export async function tokenSubject({ db, params }: WithId): Promise<string> {
  const token = among(await listTokens(db), params.id);
  return token ? `${token.name} (${token.scope}, ${token.id})` : params.id;
}
