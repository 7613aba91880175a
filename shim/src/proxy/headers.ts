/** Headers are kept as Node's flat lists of names and values, so that their case, order and repeats survive. */
import type { IncomingMessage } from 'node:http';
import { ACCEPTED_ENCODINGS, canDecode } from '../wrap/response.js';

export type HeaderList = string[];

const HOP_BY_HOP =
  /^(?:connection|keep-alive|proxy-(?:connection|authenticate|authorization)|te|trailer|transfer-encoding|upgrade)$/i;
const SET_BY_PROXY = /^(?:host|content-length|expect|x-forwarded-for)$/i;
export const ABOUT_BODY = /^(?:content-(?:length|encoding|md5|digest)|digest|etag)$/i;

export function filtered(headers: HeaderList, keeps: (name: string) => boolean): HeaderList {
  const kept: HeaderList = [];
  for (let at = 0; at < headers.length; at += 2)
    if (keeps(headers[at]!)) kept.push(headers[at]!, headers[at + 1]!);
  return kept;
}

export const without = (headers: HeaderList, names: RegExp): HeaderList =>
  filtered(headers, (name) => !names.test(name));

/** A message's headers, less those that concern only the connection that it came on. */
function endToEnd(
  { rawHeaders, headers: { connection = 'close' } }: IncomingMessage,
  also?: RegExp,
): HeaderList {
  const named = /^(?:keep-alive|close)$/i.test(connection)
    ? undefined
    : connection.toLowerCase().split(/\s*,\s*/);
  return filtered(
    rawHeaders,
    (name) => !HOP_BY_HOP.test(name) && !also?.test(name) && !named?.includes(name.toLowerCase()),
  );
}

/** The headers for the server, without the body's length. */
export function headersForServer(request: IncomingMessage, host: string): HeaderList {
  const { headers, socket } = request;
  const list = endToEnd(request, SET_BY_PROXY);
  const [earlier, address = 'unknown'] = [headers['x-forwarded-for']?.toString(), socket.remoteAddress];
  list.unshift('Host', host);
  list.push('X-Forwarded-For', earlier ? `${earlier}, ${address}` : address);
  if (!headers['x-forwarded-host'] && headers.host) list.push('X-Forwarded-Host', headers.host);
  if (!headers['x-forwarded-proto']) list.push('X-Forwarded-Proto', 'http');
  return list;
}

/** Keeps the server from answering in an encoding that the proxy cannot read. */
function withReadableEncodings(list: HeaderList, accepted: string | undefined): HeaderList {
  const offers = accepted?.split(',') ?? [];
  const readable = offers.filter((offer) => canDecode(offer.split(';')[0]!.trim()));
  if (readable.length === offers.length) return list;
  return [...without(list, /^accept-encoding$/i), 'Accept-Encoding', readable.join(',').trim() || 'identity'];
}

/** The headers of one of the proxy's own messages, which has the credentials of the caller's request in `list`. */
export const headersForOwn = (list: HeaderList, own: Record<string, string>): HeaderList => [
  ...filtered(
    without(
      list,
      /^(?:content-.*|digest|accept(?:-encoding)?|last-event-id|trace(?:parent|state)|mcp-(?:method|name|param-.*))$/i,
    ),
    (name) => !Object.hasOwn(own, name.toLowerCase()),
  ),
  ...Object.entries({
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'accept-encoding': ACCEPTED_ENCODINGS,
    ...own,
  }).flat(),
];

/** Turns an address at the server into the same one at the proxy, and leaves any other as it is. */
export function addressForCaller(address: string, { headers }: IncomingMessage, upstream: URL): string {
  const [origin] = /^https?:\/\/[^/?#]*/i.exec(address) ?? [];
  if (!origin || !headers.host || !URL.canParse(origin) || new URL(origin).host !== upstream.host)
    return address;
  const scheme = /^https/i.test(headers['x-forwarded-proto']?.toString() ?? '') ? 'https' : 'http';
  return `${scheme}://${headers.host}${address.slice(origin.length)}`;
}

export function headersForCaller(
  answer: IncomingMessage,
  request: IncomingMessage,
  upstream: URL,
): HeaderList {
  const list = endToEnd(answer);
  if (answer.headers.location === undefined) return list;
  return list.map((value, at) =>
    at % 2 === 1 && /^location$/i.test(list[at - 1]!) ? addressForCaller(value, request, upstream) : value,
  );
}

/** Without a `body`, the caller's own is streamed. `isRead`: the proxy must be able to read the answer. */
export function headersToSend(
  given: HeaderList,
  { headers: sent }: IncomingMessage,
  body: Buffer | undefined,
  { isRewritten, isRead }: Record<'isRewritten' | 'isRead', boolean>,
): HeaderList {
  const kept = isRewritten ? without(given, ABOUT_BODY) : [...given];
  const headers = isRead ? withReadableEncodings(kept, sent['accept-encoding']) : kept;
  // The proxy frames the body itself, so that the server can never take a part of it for another request.
  if (body) headers.push('Content-Length', String(body.length));
  else if (sent['transfer-encoding']) headers.push('Transfer-Encoding', sent['transfer-encoding']);
  else if (sent['content-length']) headers.push('Content-Length', sent['content-length']);
  return headers;
}
