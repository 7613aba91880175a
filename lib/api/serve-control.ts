/** The long poll by which a process learns of its overrides. It is answered from memory. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { CONTROL_HOLD_MS, CONTROL_PATH, HAND_CIRCUITS, type Instruction } from '../../protocol/overrides';
import { RequestError } from '../model/errors';
import { cleanName, DEFAULT_ENVIRONMENT } from '../model/names';
import { named, number, object, text } from '../model/shapes';
import type { Operation } from './operation';
import { parseQuery, refuseUnknown } from './query';
import { sendJson } from './route';
import { runtime } from './runtime';

const QUERY = ['server', 'environment', 'known'] as const;
// Holds differ by up to this share, so that a fleet which started together does not ask together for ever.
const JITTER = 0.2;
const REFRESH_MS = 500;

const instructionsSchema = named(
  'Instructions',
  object({
    version: text.describe('Pass it as `known` to wait for the next change.'),
    overrides: object({
      id: text,
      tool: text.optional(),
      timeoutMs: number.optional(),
      circuit: z.enum(HAND_CIRCUITS).optional(),
      endsInMs: number.describe('It counts from when the request arrived.'),
    })
      .array()
      .describe('Oldest first.'),
  }),
);

export const controlOperation: Operation = {
  id: 'awaitOverrides',
  method: 'GET',
  path: CONTROL_PATH,
  scopes: ['ingest', 'read'],
  summary: 'The overrides that a process must obey. With `known`, it waits up to 55 s for them to change',
  query: QUERY,
  answer: instructionsSchema,
  async serve({ request, response, signal }) {
    const { overrides: feed, now } = runtime();
    const arrivedAt = now();
    const { searchParams } = new URL(request.url!, 'http://localhost');
    refuseUnknown(searchParams, QUERY);
    const { server: given, environment = DEFAULT_ENVIRONMENT, known } = parseQuery(searchParams, arrivedAt);
    if (!given) throw new RequestError(400, 'server is missing', { parameter: 'server' });
    const server = { name: cleanName(given) ?? '', environment };
    // The process may have heard from a replica that is ahead of this one, which must not take that back.
    if (known && known !== feed.of(server).version)
      await Promise.race([feed.refresh().catch(() => {}), sleep(REFRESH_MS, undefined, { ref: false })]);
    if (known === feed.of(server).version)
      await feed.nextChange(server, CONTROL_HOLD_MS * (1 - JITTER * Math.random()), signal);
    const { version, rows } = feed.of(server);
    const overrides = rows.map((row): Instruction => ({
      id: row.id,
      tool: row.tool ?? undefined,
      timeoutMs: row.timeoutMs ?? undefined,
      circuit: row.circuit ?? undefined,
      endsInMs: row.endsAt - arrivedAt,
    }));
    sendJson(response, 200, { version, overrides }, feed.isClosed ? { connection: 'close' } : {});
  },
};
