import { z } from 'zod';
import { pick } from '../../model/collections';
import { choice, field, flag as flagInput, InputError, list, number, parse, text } from '../../model/input';
import { each, flag, named, object, time } from '../../model/shapes';
import { iso } from '../../model/time';
import type { channelStates } from '../../store/db/alert-schema';
import { CHANNEL_TYPES, typeOf } from '../channels';
import { SEVERITIES } from '../detect/severity';
import type { ChannelField, ChannelType } from '../message/channel-type';

const TYPE_NAMES = CHANNEL_TYPES.map(({ name }) => name);

/** Only what was set in the browser can be changed there. */
export const sourceSchema = z.enum(['browser', 'file', 'environment']);

/** Since when a channel has taken no message, and the reason that it gave last. */
export const failureSchema = object({ since: time, reason: z.string() });
type Failure = z.infer<typeof failureSchema>;

/** The part of a channel's stored state that says whether it works. */
type Health = Pick<typeof channelStates.$inferSelect, 'failingSince' | 'failure'>;

export const failureOf = (state: Health | undefined): Failure | null =>
  state?.failure ? { since: iso(state.failingSince!), reason: state.failure } : null;

/** What the API says of a channel. */
export const channelSchema = named(
  'Channel',
  object({
    ...each(z.string(), 'id', 'name'),
    type: z.enum(TYPE_NAMES),
    source: sourceSchema,
    signed: flag,
    acknowledgements: flag.describe('Whether it is told when an alert is acknowledged.'),
    repeatMinutes: z.number(),
    /** An empty list takes every alert, except that development and test environments must be named. */
    ...each(z.string().array(), 'environments', 'servers', 'owners'),
    severities: z.enum(SEVERITIES).array(),
    failure: failureSchema.nullable(),
  }),
);
export type ChannelView = z.infer<typeof channelSchema>;

/** A channel also has the settings of its type, which `settingsOf` reads. */
export type Channel = Omit<ChannelView, 'signed' | 'failure' | 'acknowledgements' | 'owners'> & {
  owners?: string[];
  /** Without it, the channel's type decides. */
  acknowledgements?: boolean;
};
export type ChannelSetting = Omit<Channel, 'id' | 'source'>;

/** What the browser needs to draw the form of a channel type. */
export interface ChannelForm extends Pick<ChannelType, 'name' | 'label' | 'acknowledgements'> {
  noun: string;
  fields: (Omit<ChannelField, 'schema' | 'resetBy'> & { name: string })[];
  repeats: boolean;
}

const nounOf = ({ label, noun = label }: ChannelType): string => noun;

export const CHANNEL_FORMS: ChannelForm[] = CHANNEL_TYPES.map((type) => ({
  name: type.name,
  label: type.label,
  noun: nounOf(type),
  acknowledgements: type.acknowledgements,
  fields: Object.entries(type.settings).map(([name, setting]) => ({
    name,
    ...pick(setting, 'label', 'hint', 'required', 'inputMode', 'signingKeyPrefix'),
  })),
  repeats: type.refreshMs === undefined,
}));

const settingsOfAllTypes = Object.fromEntries(
  CHANNEL_TYPES.flatMap(({ settings }) =>
    Object.entries(settings).map(([key, { schema }]) => [key, field(schema.optional())]),
  ),
);

export const newChannelSchema = z.strictObject({
  name: field(text(100)),
  type: field(choice(TYPE_NAMES)),
  ...settingsOfAllTypes,
  environments: list(text(200)).default([]),
  servers: list(text(200)).default([]),
  owners: list(text(200)).default([]),
  severities: list(choice(SEVERITIES)).default([]),
  repeatMinutes: field(number(z.number().int().min(1).max(10_080)).default(30)),
  acknowledgements: field(flagInput.optional()),
});

export function hearsOfAcknowledgements(channel: ChannelSetting): boolean {
  const { acknowledgements: usually } = typeOf(channel);
  return usually !== undefined && (channel.acknowledgements ?? usually === 'by default');
}

export const settingsOf = (channel: object): Record<string, string | undefined> =>
  channel as Record<string, string | undefined>;

export const secretsOf = (channel: ChannelSetting): string[] =>
  Object.keys(typeOf(channel).settings).flatMap((key) => settingsOf(channel)[key] ?? []);

/** `old` is the channel that is being edited, whose settings stand unless new ones are given. */
export function parseChannel(
  input: unknown,
  at: readonly PropertyKey[] = [],
  old?: ChannelSetting,
): ChannelSetting {
  const channel = parse(newChannelSchema, input, at);
  const { settings } = typeOf(channel);
  const [given, kept] = [settingsOf(channel), settingsOf(old?.type === channel.type ? old : {})];
  const own = Object.entries(settings).map(([key, { required, resetBy }]) => {
    const value = given[key] ?? (resetBy && given[resetBy] ? undefined : kept[key]);
    if (required && !value) throw new InputError([...at, key], 'is missing');
    return [key, value] as const;
  });
  const stray = Object.keys(settingsOfAllTypes).find((key) => given[key] && !(key in settings));
  if (stray) {
    const takers = CHANNEL_TYPES.filter((type) => stray in type.settings).map(nounOf);
    throw new InputError([...at, stray], `is only for ${takers.join(' or ')}`);
  }
  return { ...channel, ...Object.fromEntries(own) };
}

export function viewOfChannel(channel: Channel): Omit<ChannelView, 'failure'> {
  const { id, source, name, type, environments, servers, owners = [], severities, repeatMinutes } = channel;
  const signed = Object.entries(typeOf(channel).settings).some(
    ([key, { signingKeyPrefix }]) => signingKeyPrefix !== undefined && settingsOf(channel)[key] !== undefined,
  );
  const acknowledgements = hearsOfAcknowledgements(channel);
  return {
    id,
    source,
    name,
    type,
    environments,
    servers,
    owners,
    severities,
    repeatMinutes,
    acknowledgements,
    signed,
  };
}
