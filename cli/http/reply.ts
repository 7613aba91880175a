import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { sendJson } from '../../lib/api/route';
import { encodingOf, failure, type Reply } from '../../lib/ingest/otlp/answers';
import { targetOf } from './target';

export function send(
  response: ServerResponse,
  { status, headers, body }: Reply,
  more?: OutgoingHttpHeaders,
): void {
  response.writeHead(status, { ...headers, ...more, 'content-length': body.length }).end(body);
}

/** An exporter is refused in OTLP and in its own encoding, and never with a 500, which would make it drop its batch. */
export function refuse(
  response: ServerResponse,
  status: number,
  error: string,
  headers?: OutgoingHttpHeaders,
): void {
  if (targetOf(response.req).kind === 'export') {
    const encoding = encodingOf(response.req.headers['content-type']) ?? 'json';
    return send(response, failure(encoding, status === 500 ? 503 : status, error), headers);
  }
  sendJson(response, status, { error }, headers);
}

export function redirect(response: ServerResponse, location: string): void {
  response.writeHead(303, { location, 'cache-control': 'no-store' }).end();
}
