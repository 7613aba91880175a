import type { IncomingMessage } from 'node:http';
import { findRoute } from '../../lib/api/routes';
import { encodingOf } from '../../lib/ingest/otlp/answers';

const OTLP_PATH = /^\/v1(?:\/|$)/i;
const OTLP_ENDING = /\/(?:traces?|spans|metrics|logs|profiles|otlp)$/i;

export const pathOf = ({ url = '' }: IncomingMessage): string => url.split('?', 1)[0]!;

/** Whether a request looks like an OTLP exporter's, whatever address it was given. */
export function isExport(request: IncomingMessage): boolean {
  const { method = '', headers } = request;
  const path = pathOf(request);
  if (OTLP_PATH.test(path)) return true;
  if (method === 'GET' || method === 'HEAD') return false;
  const encoding = encodingOf(headers['content-type']);
  if (encoding === 'protobuf') return true;
  if (findRoute(method, path)) return false;
  return OTLP_ENDING.test(path) || (encoding === 'json' && !path.startsWith('/api/'));
}
