import { deliverySchema, listDeliveries } from '../../alerts/deliver/outbox';
import { testResultSchema, tryChannel } from '../../alerts/deliver/try-channel';
import { channelSchema, newChannelSchema, viewOfChannel } from '../../alerts/settings/channel';
import { readChannels, removeChannel, saveChannel } from '../../alerts/settings/stored';
import { object } from '../../model/shapes';
import { operation } from '../operation';
import { runtime } from '../runtime';

export const CHANNEL_OPERATIONS = [
  operation({
    id: 'listChannels',
    method: 'GET',
    path: '/api/v1/channels',
    scopes: ['read'],
    summary: 'Channels, without their secrets',
    answer: object({ channels: channelSchema.array() }),
    handle: async ({ db, alerting }) => ({ channels: (await readChannels(db, alerting)).map(viewOfChannel) }),
  }),
  operation({
    id: 'addChannel',
    method: 'POST',
    path: '/api/v1/channels',
    scopes: [],
    summary: 'Adds a channel',
    body: newChannelSchema,
    answer: channelSchema,
    handle: ({ db, body, now }) => saveChannel(db, undefined, body, now),
  }),
  operation({
    id: 'replaceChannel',
    method: 'PUT',
    path: '/api/v1/channels/{id}',
    scopes: [],
    summary: 'Replaces a channel, keeping a URL or secret that is left out',
    body: newChannelSchema,
    answer: channelSchema,
    handle: ({ db, params, body, now }) => saveChannel(db, params.id, body, now),
  }),
  operation({
    id: 'removeChannel',
    method: 'DELETE',
    path: '/api/v1/channels/{id}',
    scopes: [],
    summary: 'Removes a channel',
    handle: ({ db, params }) => removeChannel(db, params.id),
  }),
  operation({
    id: 'testChannel',
    method: 'POST',
    path: '/api/v1/channels/{id}/test',
    scopes: [],
    summary: 'Sends a test message',
    answer: testResultSchema,
    handle: ({ db, alerting, params }) => tryChannel(db, alerting, params.id, runtime().now),
  }),
  operation({
    id: 'listDeliveries',
    method: 'GET',
    path: '/api/v1/deliveries',
    scopes: ['read'],
    summary: 'The delivery log, newest first',
    query: ['limit'],
    answer: object({ deliveries: deliverySchema.array() }),
    handle: async ({ db, query }) => ({ deliveries: await listDeliveries(db, query.limit) }),
  }),
];
