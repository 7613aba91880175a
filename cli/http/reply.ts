import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';

export function refuse(
  response: ServerResponse,
  status: number,
  error: string,
  headers?: OutgoingHttpHeaders,
): void {
  response.writeHead(status, {
    'content-type': 'application/json',
    'cache-control': 'no-store',
    ...(status === 503 && { 'retry-after': '1' }),
    ...headers,
  });
  // OTLP calls it "message".
  response.end(JSON.stringify(response.req.url?.startsWith('/v1/') ? { message: error } : { error }));
}

export function redirect(response: ServerResponse, location: string): void {
  response.writeHead(303, { location, 'cache-control': 'no-store' }).end();
}
