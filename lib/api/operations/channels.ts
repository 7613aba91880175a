import { deliverySchema, listDeliveries, retryDelivery } from '../../alerts/deliver/log';
import { testResultSchema, tryChannel } from '../../alerts/deliver/try-channel';
import { channelSchema, newChannelSchema } from '../../alerts/settings/channel';
import { listChannels, removeChannel, saveChannel } from '../../alerts/settings/stored';
import { object, time } from '../../model/shapes';
import { iso } from '../../model/time';
import { operation } from '../operation';
import { runtime } from '../runtime';
import { channelEditSubject, channelSubject, deliverySubject, describeChannel } from '../subjects';

export const CHANNEL_OPERATIONS = [
  operation({
    id: 'listChannels',
    method: 'GET',
    path: '/api/v1/channels',
    scopes: ['read'],
    summary: 'Channels, without their secrets',
    answer: object({ channels: channelSchema.array() }),
    handle: async ({ db, alerting }) => ({ channels: await listChannels(db, alerting) }),
  }),
  operation({
    id: 'addChannel',
    method: 'POST',
    path: '/api/v1/channels',
    scopes: [],
    audit: 'channel.add',
    summary: 'Adds a channel',
    body: newChannelSchema,
    answer: channelSchema,
    subject: ({ body }) => describeChannel(body),
    handle: ({ db, alerting, body, now }) => saveChannel(db, alerting, undefined, body, now),
  }),
  operation({
    id: 'replaceChannel',
    method: 'PUT',
    path: '/api/v1/channels/{id}',
    scopes: [],
    audit: 'channel.edit',
    summary: 'Replaces a channel, keeping a URL or secret that is left out',
    body: newChannelSchema,
    answer: channelSchema,
    subject: channelEditSubject,
    handle: ({ db, alerting, params, body, now }) => saveChannel(db, alerting, params.id, body, now),
  }),
  operation({
    id: 'removeChannel',
    method: 'DELETE',
    path: '/api/v1/channels/{id}',
    scopes: [],
    audit: 'channel.remove',
    summary: 'Removes a channel',
    subject: channelSubject,
    handle: ({ db, params, now }) => removeChannel(db, params.id, now),
  }),
  operation({
    id: 'testChannel',
    method: 'POST',
    path: '/api/v1/channels/{id}/test',
    scopes: [],
    audit: 'channel.test',
    summary: 'Sends a test message',
    answer: testResultSchema,
    subject: channelSubject,
    handle: ({ db, alerting, params }) => tryChannel(db, alerting, params.id, runtime().now),
  }),
  operation({
    id: 'listDeliveries',
    method: 'GET',
    path: '/api/v1/deliveries',
    scopes: ['read'],
    summary: 'The delivery log, newest first',
    query: ['limit'],
    answer: object({ deliveries: deliverySchema.array(), now: time }),
    handle: async ({ db, alerting, query, now }) => ({
      now: iso(now),
      deliveries: await listDeliveries(db, alerting, query.limit),
    }),
  }),
  operation({
    id: 'retryDelivery',
    method: 'POST',
    path: '/api/v1/deliveries/{id}/retry',
    scopes: [],
    audit: 'delivery.retry',
    summary: "Tries a message again now, and ends its channel's pause",
    subject: deliverySubject,
    handle: ({ db, alerting, params, now }) => retryDelivery(db, alerting, params.id, now),
  }),
];
