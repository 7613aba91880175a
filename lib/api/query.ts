import { z } from 'zod';
import { OUTCOMES, type Outcome } from '../../protocol/conventions';
import { HAND_CIRCUITS } from '../../protocol/overrides';
import { MAX_TEXT_LENGTH, oneLine } from '../../protocol/scrub';
import { RequestError } from '../model/errors';
import { LIMITS } from '../model/limits';
import { cleanEnvironment } from '../model/names';
import { BAD_OUTCOMES } from '../model/stats';
import { DAY, HOUR, MINUTE, type Range } from '../model/time';
import type { Cursor } from '../store/calls/find-calls';
import { JOB_FILTERS } from '../store/jobs/sorts';

const UNITS: Record<string, number> = { m: MINUTE, h: HOUR, d: DAY };

/** A query string turns an offset's "+" into a space. A time with no offset is UTC. */
function tidyTime(text: string): string {
  const [, date, time = '00:00', offset = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:[\d:.]+))?(Z|[+ -]\d\d(?::?\d\d)?)?$/.exec(text.toUpperCase()) ?? [];
  const seconds = time.length === 5 ? ':00' : '';
  const zone = offset
    .replace(' ', '+')
    .replace(/^(.\d\d):?(\d\d)?$/, (_, hours: string, minutes = '00') => `${hours}:${minutes}`);
  return `${date}T${time}${seconds}${zone}`;
}

const time = z
  .string()
  .transform(tidyTime)
  .pipe(z.iso.datetime({ offset: true, error: 'must be an ISO 8601 time, such as 2026-12-31T09:30:00Z' }))
  .transform((text) => Date.parse(text))
  .refine((ms) => ms >= 0 && ms < Date.UTC(3000, 0), 'must lie between the years 1970 and 3000');

const milliseconds = z
  .string()
  .regex(/^\d{1,12}(\.\d+)?$/, 'must be a number of milliseconds')
  .transform(Number)
  .optional();

const GROUPS: Record<string, readonly Outcome[]> = {
  bad: BAD_OUTCOMES,
  timeouts: ['timeout', 'client_timeout'],
};
const OUTCOME_WORDS = `${[...OUTCOMES, ...Object.keys(GROUPS)].join(', ')}, with commas between several`;

export const ALERT_STATES = ['firing', 'resolved'] as const;

const either = (words: readonly string[]): string => `${words.slice(0, -1).join(', ')} or ${words.at(-1)}`;

/** Alerts and jobs each have their own values of `state`. */
export function withStateAmong<Given extends { state?: string }, State extends string>(
  query: Given,
  states: readonly State[],
): Omit<Given, 'state'> & { state?: State } {
  const state = states.find((known) => known === query.state);
  if (query.state !== undefined && !state)
    throw new RequestError(400, `state must be ${either(states)}`, { parameter: 'state' });
  return { ...query, state };
}

// Stored names have no control characters, and Postgres takes no NUL.
const name = (meaning: string): z.ZodOptional<z.ZodType<string, string>> =>
  z
    .string()
    .max(4 * LIMITS.nameLength, 'is too long')
    .transform(oneLine)
    .optional()
    .describe(meaning);

/** Every parameter of the pages, the API and the MCP tools. The OpenAPI document is made from these. */
export const PARAMETERS = z.object({
  from: time
    .optional()
    .describe('The start of the range, in ISO 8601. With no offset it is UTC. Default: an hour before `to`.'),
  to: time.optional().describe('The end of the range. Default: now.'),
  range: z
    .string()
    .regex(/^[1-9]\d{0,3} ?[mhdMHD]$/, 'must be a number of minutes, hours or days, such as 15m, 6h or 7d')
    .transform((text) => Number.parseInt(text, 10) * UNITS[text.slice(-1).toLowerCase()]!)
    .optional()
    .describe('In place of `from`: 15m, 6h or 7d, say.'),
  environment: z
    .string()
    .transform(cleanEnvironment)
    .refine((given) => given !== undefined, `may have at most ${LIMITS.nameLength} characters`)
    .optional()
    .describe('Only this environment. It is needed for a server whose name exists in several.'),
  server: name('Only this server.'),
  owner: name('Only the servers of this owner. It is a pattern, and `(none)` stands for no owner.'),
  tool: name('Only this tool.'),
  job: name('Only this kind of job.'),
  method: name('Requests of this method, in place of tool calls.'),
  version: name('Only calls to this version of the server.'),
  client: name('Only calls from this client.'),
  transport: name('Only calls over this transport: stdio, http, sse or other.'),
  instance: name('Only calls to this process.'),
  pod: name('Only calls to this pod.'),
  namespace: name('Only calls to processes in this Kubernetes namespace.'),
  region: name('Only calls to processes in this region.'),
  outcome: z
    .string()
    .transform((text) =>
      text
        .toLowerCase()
        .split(',')
        .map((word) => word.trim().replace(/[ -]/g, '_'))
        .flatMap((word) => (Object.hasOwn(GROUPS, word) ? GROUPS[word]! : word || [])),
    )
    .pipe(z.array(z.enum(OUTCOMES, `must be one of ${OUTCOME_WORDS}`)).min(1, 'names no outcome'))
    .optional()
    .describe(`One of ${OUTCOME_WORDS}.`),
  minMs: milliseconds.describe(
    'Only calls that took at least this many milliseconds. Wait tools are left out, unless `tool` names one.',
  ),
  maxMs: milliseconds.describe('Only calls that took less.'),
  okMinMs: milliseconds.describe(
    'Like `minMs`, but calls that did not succeed are listed however long they took.',
  ),
  waits: z
    .string()
    .toLowerCase()
    .pipe(z.literal('no', 'must be no'))
    .optional()
    .describe('`no` leaves out the tools that wait for jobs, unless `tool` names one.'),
  error: z
    .string()
    .max(4 * MAX_TEXT_LENGTH, 'is too long')
    .transform(oneLine)
    .optional()
    .describe('Only calls with this message, as a group of errors gives it. `…` stands for a variable part.'),
  trace: z
    .string()
    .regex(/^[\da-fA-F]{32}$/, 'must be a trace id of 32 hex digits')
    .optional()
    .describe('Only the calls of this trace, whenever it was.'),
  cursor: z
    .string()
    .regex(/^\d{1,13}-[\da-f]{32}-[\da-f]{16}$/, 'must be the `next` of an earlier answer')
    .transform((text): Cursor => {
      const [at, traceId = '', spanId = ''] = text.split('-');
      return { at: Number(at), traceId, spanId };
    })
    .optional()
    .describe('The `next` of the page before.'),
  before: z
    .string()
    .regex(/^[\da-f]{32}$/, 'must be the `next` of an earlier answer')
    .optional()
    .describe('The `next` of the page of audit entries before.'),
  base: name('The version to compare with. Default: the one before the candidate.'),
  candidate: name('The version to judge. Default: the newest.'),
  timeoutMs: z
    .string()
    .regex(/^[1-9]\d{0,7}$/, 'must be a whole number of milliseconds')
    .transform(Number)
    .optional()
    .describe('The timeout to try.'),
  circuit: z
    .string()
    .toLowerCase()
    .pipe(z.enum(HAND_CIRCUITS, 'must be open or closed'))
    .optional()
    .describe('The state of the circuit to try: `open` or `closed`.'),
  known: name('The `version` of the last answer.'),
  q: name('Words that the name, the job or the audit entry must have.'),
  replaces: name('The id of the rule that the draft is an edit of.'),
  state: z
    .string()
    .transform((text) => text.toLowerCase().replace(/[\s-]+/g, '_'))
    .optional()
    .describe(`Only alerts that are ${either(ALERT_STATES)}, or only jobs that are ${either(JOB_FILTERS)}.`),
  page: z
    .string()
    .regex(/^[1-9]\d{0,4}$/, 'must be a whole number from 1')
    .transform(Number)
    .optional()
    .describe('Which page of `limit` items to list. The first is 1.'),
  limit: z
    .string()
    .regex(/^([1-9]\d{0,2}|1000)$/, 'must be a whole number from 1 to 1000')
    .transform(Number)
    .optional()
    .describe('How many to list, from 1 to 1000.'),
});

/** The parameters of every route that looks at a stretch of time. */
export const RANGE = ['from', 'to', 'range', 'environment'] as const;

export type Parameter = keyof typeof PARAMETERS.shape;
export type Query = Omit<z.output<typeof PARAMETERS>, 'from' | 'to' | 'range'> & {
  range: Range;
  /** Whether the range's start was given as a time, and so does not move with the clock. */
  isFixed?: true;
};

/** Reads the parameters that pages and the API share. An empty one counts as absent. */
export function parseQuery(params: URLSearchParams, now: number): Query {
  const given = [...params].map(([key, value]) => [key, value.trim()]).filter(([, value]) => value);
  const values = Object.fromEntries(given);
  if (values.outcome) values.outcome = params.getAll('outcome').join(',');
  const parsed = PARAMETERS.safeParse(values);
  if (!parsed.success) {
    const issue = parsed.error.issues[0]!;
    const parameter = String(issue.path[0]);
    throw new RequestError(400, `${parameter} ${issue.message}`, { parameter });
  }
  const { from: start, to = now, range: length, ...filters } = parsed.data;
  if (start !== undefined && length !== undefined) {
    throw new RequestError(400, 'range cannot be combined with from', { parameter: 'range' });
  }
  const from = start ?? Math.max(0, to - (length ?? HOUR));
  if (from >= to)
    throw new RequestError(400, 'from must be before to, which is now by default', { parameter: 'from' });
  return { range: { from, to }, ...(start !== undefined && { isFixed: true }), ...filters };
}

/** Refuses a parameter that the route does not take, since ignoring a filter would give an answer about everything. */
export function refuseUnknown(params: URLSearchParams, known: readonly string[]): void {
  for (const key of new Set(params.keys())) {
    // A leading "_" marks a parameter that is only there to defeat a cache.
    if (key.startsWith('_')) continue;
    const parameter = oneLine(key).slice(0, 40);
    if (!known.includes(key))
      throw new RequestError(
        400,
        `${parameter} is not a parameter of this route, which takes ${known.join(', ') || 'none'}`,
        { parameter },
      );
    if (key !== 'outcome' && new Set(params.getAll(key)).size > 1)
      throw new RequestError(400, `${parameter} can have only one value`, { parameter });
  }
}
