import type { ChannelType } from '../message/channel-type';
import { alertmanager } from './alertmanager';
import { pagerduty } from './pagerduty';
import { slack } from './slack';
import { webhook } from './webhook';

/** Every channel type, in the order of the form. */
export const CHANNEL_TYPES: readonly ChannelType[] = [webhook, slack, pagerduty, alertmanager];

export function typeOf(channel: { type: string }): ChannelType {
  const type = CHANNEL_TYPES.find(({ name }) => name === channel.type);
  if (!type) throw new Error(`this version has no channel type named ${channel.type}`);
  return type;
}
