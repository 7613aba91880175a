/** What a user says about a probe, in the configuration file, the API or the form. */
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { z } from 'zod';
import { parseJson } from '../../../protocol/fields';
import { field, InputError, text } from '../../model/input';
import { each, flag, maybeText, number, object } from '../../model/shapes';
import { HOUR, MINUTE, SECOND } from '../../model/time';
import { formatAmount } from '../detect/form-field';
import { parseAmount } from '../detect/tuning';
import { address } from '../message/address';

/** The URL, the headers and the arguments are secrets. */
export interface ProbeSetting {
  url: string;
  everyMs: number;
  /** For the whole probe, from connecting to the tool's answer. */
  timeoutMs: number;
  headers?: Record<string, string>;
  tool?: string;
  /** JSON. It stays text, since Postgres refuses some strings that JSON can hold. */
  arguments?: string;
}

// A cold start can take many seconds, and a short limit would report a live server as down.
export const PROBE_DEFAULTS = { everyMs: 30 * SECOND, timeoutMs: 20 * SECOND };
const MAX_HEADERS = 30;
const MAX_LENGTH = 8_000;
const SET_BY_CLIENT =
  /^(connection|content-(length|type)|transfer-encoding|accept-encoding|traceparent|mcp-.*)$/;

/** A bare number is refused, since 30 could be seconds or milliseconds. */
const duration = (maxMs: number, most: string): z.ZodType<number> =>
  z.preprocess(
    (value) => {
      const hours = /^(\d+) ?h$/i.exec(String(value));
      if (hours) return Number(hours[1]) * HOUR;
      return (/[a-z]$/i.test(String(value)) && parseAmount(value, 'duration')) || null;
    },
    z
      .number({ error: 'must be a duration with its unit, such as 30s or 5m' })
      .min(SECOND, `must be at least ${formatAmount(SECOND, 'duration')}`)
      .max(maxMs, `must be at most ${most}`),
  );

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const isBlank = (value: unknown): boolean =>
  value === undefined || value === null || (typeof value === 'string' && value.trim() === '');

/** Reads a mapping, or lines such as `Authorization: Bearer …`. */
function pairsOf(given: unknown): [name: string, value: unknown][] | undefined {
  const mapping = typeof given === 'string' ? parseJson(given) : given;
  if (isMapping(mapping)) return Object.entries(mapping);
  if (typeof given !== 'string') return undefined;
  return given
    .split(/[\r\n]+/)
    .filter((line) => !isBlank(line))
    .map((line) => line.split(/:(.*)/s, 2) as [string, unknown]);
}

/** No problem names the header, since a secret may have been pasted in its name's place. */
function readHeaders(given: unknown): Record<string, string> | string {
  const pairs = pairsOf(given);
  if (!pairs) return 'must be a mapping of names to values';
  if (pairs.length > MAX_HEADERS) return `may be at most ${MAX_HEADERS}`;
  const headers = new Map<string, string>();
  for (const [at, [givenName, givenValue]] of pairs.entries()) {
    const name = givenName.trim().toLowerCase();
    const value = ['string', 'number', 'boolean'].includes(typeof givenValue)
      ? String(givenValue).trim()
      : '';
    const problem = (words: string): string => `has an entry, number ${at + 1}, that ${words}`;
    if (!value) return problem('has no value: write it as Name: value');
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      return problem('has a character that HTTP does not allow');
    }
    if (SET_BY_CLIENT.test(name)) return problem('the probe sets itself');
    if (headers.has(name)) return problem('repeats a name');
    headers.set(name, value);
  }
  return Object.fromEntries(headers);
}

function readArguments(given: unknown): Record<string, unknown> | string {
  const mapping = typeof given === 'string' ? parseJson(given) : given;
  return isMapping(mapping) ? mapping : 'must be a JSON object, such as {"query": "ping"}';
}

/** A mapping, or its text from a form. `read` returns the problem as a string. */
const mapping = <Value extends object>(
  read: (given: unknown) => Value | string,
): z.ZodType<Value | undefined> =>
  z.preprocess((given, context) => {
    if (isBlank(given)) return undefined;
    const value = read(given);
    if (typeof value === 'string') context.addIssue(value);
    else if (JSON.stringify(value).length > MAX_LENGTH)
      context.addIssue(`may have at most ${MAX_LENGTH} characters`);
    return value;
  }, z.record(z.string(), z.unknown()).optional()) as z.ZodType<Value | undefined>;

export const newProbeSchema = z.strictObject({
  url: field(address.optional()),
  every: field(duration(24 * HOUR, '24h').optional()),
  timeout: field(duration(5 * MINUTE, '5m').optional()),
  headers: mapping(readHeaders).optional(),
  tool: field(text(200).optional()),
  arguments: mapping(readArguments).optional(),
});
export type NewProbe = z.output<typeof newProbeSchema>;

const unlessEmpty = <Value extends object>(value: Value | undefined): Value | undefined =>
  value && Object.keys(value).length > 0 ? value : undefined;

/**
 * `old` is the probe that is being edited, whose secrets stand unless new ones are given. An edit that gives a URL
 * keeps none of them, so that nobody can have them sent to an address of their own.
 */
export function finishProbe(given: NewProbe, at: readonly PropertyKey[], old?: ProbeSetting): ProbeSetting {
  const kept = given.url === undefined ? old : undefined;
  const url = given.url ?? kept?.url;
  if (url === undefined) throw new InputError([...at, 'url'], 'is missing');
  const { tool } = given;
  const args = unlessEmpty(given.arguments);
  if (args && tool === undefined) throw new InputError([...at, 'arguments'], 'are only for a tool: name one');
  const keepsArguments = given.arguments === undefined && tool === kept?.tool;
  return {
    url,
    everyMs: Math.round(given.every ?? PROBE_DEFAULTS.everyMs),
    timeoutMs: Math.round(given.timeout ?? PROBE_DEFAULTS.timeoutMs),
    headers: unlessEmpty(given.headers ?? kept?.headers),
    tool,
    arguments: keepsArguments ? kept?.arguments : args && JSON.stringify(args),
  };
}

/** What the API says of a probe's settings. */
export const probeSettingSchema = object({
  ...each(number, 'everyMs', 'timeoutMs'),
  tool: maybeText,
  ...each(flag, 'hasHeaders', 'hasArguments'),
});

export const viewOfProbe = (probe: ProbeSetting): z.infer<typeof probeSettingSchema> => ({
  everyMs: probe.everyMs,
  timeoutMs: probe.timeoutMs,
  tool: probe.tool ?? null,
  hasHeaders: probe.headers !== undefined,
  hasArguments: probe.arguments !== undefined,
});
