import { z } from 'zod';
import { RequestError } from '../errors';
import { cleanEnvironment } from '../ingest/names';
import { LIMITS } from '../limits';
import { DAY, HOUR, MINUTE, type Range } from '../time';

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

const schema = z.object({
  from: time.optional(),
  to: time.optional(),
  range: z
    .string()
    .toLowerCase()
    .regex(/^[1-9]\d{0,3} ?[mhd]$/, 'must be a number of minutes, hours or days, such as 15m, 6h or 7d')
    .transform((text) => Number.parseInt(text, 10) * UNITS[text.slice(-1)]!)
    .optional(),
  environment: z
    .string()
    .transform(cleanEnvironment)
    .refine((name) => name !== undefined, `may have at most ${LIMITS.nameLength} characters`)
    .optional(),
  server: z.string().optional(),
  tool: z.string().optional(),
  job: z.string().optional(),
  replaces: z.string().optional(),
  state: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['firing', 'resolved'], 'must be firing or resolved'))
    .optional(),
  limit: z
    .string()
    .regex(/^([1-9]\d{0,2}|1000)$/, 'must be a whole number from 1 to 1000')
    .transform(Number)
    .optional(),
});

export interface Query {
  range: Range;
  environment?: string;
  server?: string;
  tool?: string;
  job?: string;
  replaces?: string;
  state?: 'firing' | 'resolved';
  limit?: number;
}

/** Reads the parameters that pages and the API share. An empty one counts as absent. */
export function parseQuery(params: URLSearchParams, now: number): Query {
  const given = [...params].map(([key, value]) => [key, value.trim()]).filter(([, value]) => value);
  const parsed = schema.safeParse(Object.fromEntries(given));
  if (!parsed.success) {
    const issue = parsed.error.issues[0]!;
    const parameter = issue.path.join('.');
    throw new RequestError(400, `${parameter} ${issue.message}`, { parameter });
  }
  const { from: start, to = now, range: length, ...filters } = parsed.data;
  if (start !== undefined && length !== undefined) {
    throw new RequestError(400, 'range cannot be combined with from', { parameter: 'range' });
  }
  const from = start ?? Math.max(0, to - (length ?? HOUR));
  if (from >= to)
    throw new RequestError(400, 'from must be before to, which is now by default', { parameter: 'from' });
  return { range: { from, to }, ...filters };
}
