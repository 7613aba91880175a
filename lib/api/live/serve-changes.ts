/** A long poll, which a proxy that buffers passes on like any other answer. */
import { z } from 'zod';
import { parse } from '../../model/input';
import { CHANGES_PATH } from '../../model/live';
import { permits } from '../../model/scopes';
import { named, object, text, time } from '../../model/shapes';
import { iso, MINUTE } from '../../model/time';
import { attempt } from '../attempt';
import { type Operation, readJson } from '../operation';
import { sendJson, sendJsonBytes } from '../route';
import type { FindRoutes } from '../router';
import { runtime } from '../runtime';
import { type News, versionOf } from './watchers';

const MAX_WATCHED = 20;
const MIN_EVERY_MS = 200;

const requestSchema = z.strictObject({
  watch: z
    .strictObject({
      url: text.startsWith('/api/').describe('The path and query of a GET operation.'),
      version: text.describe(
        "From the answer's `tailwatch-version` header, or from the last change. Empty if there is none.",
      ),
      everyMs: z
        .number()
        .min(MIN_EVERY_MS)
        .max(MINUTE)
        .default(MIN_EVERY_MS)
        .describe('The least time between two changes.'),
    })
    .array()
    .min(1)
    .max(MAX_WATCHED),
});

const changesSchema = named(
  'Changes',
  object({
    now: time,
    changes: object({ url: text, version: text.optional(), answer: z.unknown().optional() })
      .array()
      .describe('One without an answer cannot be watched just now. Its own request will say why.'),
  }),
);
export type Changes = z.infer<typeof changesSchema>;

/** Answers are spliced in as they are, since each is turned into JSON only once. */
function bodyOf(
  changes: readonly (readonly [url: string, news: NonNullable<News>])[],
  now: number,
): (string | Buffer)[] {
  const parts = changes.flatMap(([url, news], at) => {
    const start = `${at > 0 ? ',' : ''}{"url":${JSON.stringify(url)}`;
    return news === 'ask'
      ? `${start}}`
      : [`${start},"version":"${versionOf(news)}","answer":`, news.json, '}'];
  });
  return [`{"now":"${iso(now)}","changes":[`, ...parts, ']}'];
}

/** `findRoutes` knows the operations that can be watched. */
export const changesOperation = (findRoutes: FindRoutes): Operation => ({
  id: 'watchChanges',
  method: 'POST',
  path: CHANGES_PATH,
  scopes: ['read'],
  summary: 'Waits up to 3 s for any of these answers to change, and gives those that have',
  audit: null,
  body: requestSchema,
  answer: changesSchema,
  async serve({ request, response, actor, signal }) {
    const read = await attempt(
      new URLSearchParams(),
      async () => parse(requestSchema, await readJson(request)),
      {},
    );
    if (!('data' in read)) return sendJson(response, read.status, read.failure);
    const watches = read.data.watch.map(({ url, ...watch }) => {
      const { pathname, searchParams } = new URL(url, 'http://localhost');
      const { routes, params } = findRoutes(pathname);
      const route = routes.find(({ method }) => method === 'GET');
      const question =
        route && permits(actor.access, route.scopes) && route.questionOf?.({ params, searchParams, actor });
      return { url, watch: question && { ...watch, question } };
    });
    const { watchers, now } = runtime();
    const allowed = watches.flatMap(({ watch }) => watch || []);
    const news =
      allowed.length === watches.length
        ? await watchers.wait(allowed, signal)
        : watches.map(({ watch }): News => (watch ? undefined : 'ask'));
    const changes = watches.flatMap(({ url }, at) => (news[at] ? [[url, news[at]] as const] : []));
    sendJsonBytes(response, 200, bodyOf(changes, now()));
  },
});
