import { field, textField } from '../../../protocol/fields.js';

/** What an exception says about the service behind a tool. */
export interface Upstream {
  status?: number;
  code?: string;
}

// Where fetch, axios, got, the AWS, OpenAI and Stripe clients and the MCP transports put a status and a code.
const STATUS_PATHS = [
  ['status'],
  ['statusCode'],
  ['response', 'status'],
  ['response', 'statusCode'],
  ['$metadata', 'httpStatusCode'],
  ['data', 'status'],
  ['code'],
];
const CODE_PATHS = [
  ['error', 'code'],
  ['response', 'data', 'error', 'code'],
  ['response', 'data', 'code'],
  ['body', 'error', 'code'],
  ['body', 'code'],
  ['code'],
];
const STATUS_IN_MESSAGE = /\b(?:HTTP|status(?: code)?)(?: error)?[ :=]+([45]\d\d)\b/i;
const MAX_CAUSES = 5;

const isStatus = (value: unknown): value is number =>
  typeof value === 'number' && Number.isInteger(value) && value >= 400 && value <= 599;
const isCode = (value: unknown): value is string =>
  typeof value === 'string' && /^[A-Za-z][\w.-]{0,63}$/.test(value);

export function messageOf(error: unknown): string {
  if (typeof error === 'string') return error;
  return textField(error, 'message') ?? textField(error, 'statusText') ?? '';
}

export function upstreamOf(error: unknown): Upstream {
  const found: Upstream = {};
  let link = error;
  for (let depth = 0; link && depth < MAX_CAUSES; depth++, link = field(link, 'cause')) {
    const quoted = Number(STATUS_IN_MESSAGE.exec(messageOf(link))?.[1]);
    found.status ??= [...STATUS_PATHS.map((path) => field(link, ...path)), quoted].find(isStatus);
    found.code ??= CODE_PATHS.map((path) => field(link, ...path)).find(isCode);
  }
  return found;
}

/** Reads back what `toToolError` noted in a result's `_meta`. */
export function readUpstream(note: unknown): Upstream | undefined {
  if (typeof note !== 'object' || note === null) return undefined;
  return { status: [field(note, 'status')].find(isStatus), code: [field(note, 'code')].find(isCode) };
}

/** "HTTP 402 insufficient_credits", or as much of it as is known. */
export function upstreamLabel({ status, code }: Upstream): string {
  return [status && `HTTP ${status}`, code].filter(Boolean).join(' ');
}

/** Puts the upstream's label in front of a message that lacks it. */
export function labelled(upstream: Upstream, message: string): string {
  const label = upstreamLabel(upstream);
  return message.includes(label) ? message : `${label} ${message}`;
}

/** A 4xx blames the request, unless it reports a timeout, a failed dependency or overload. */
export function blamesRequest(status: number | undefined): boolean {
  return status !== undefined && status < 500 && ![408, 424, 429].includes(status);
}
