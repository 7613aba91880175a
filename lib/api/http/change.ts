import { readLimited, uploadOf } from '../../ingest/upload';
import { RequestError } from '../../model/errors';
import { findServer, type ServerRow } from '../../store/servers/find-server';
import { answer, type Asking, type serverRoute } from './answer';

const MAX_BODY_BYTES = 64 * 1024;

async function readJson(request: Request): Promise<unknown> {
  const body = await readLimited(
    uploadOf(request),
    MAX_BODY_BYTES,
    () => new RequestError(413, `the body may have at most ${MAX_BODY_BYTES / 1024} KiB`),
  );
  if (body.length === 0) return {};
  if (request.headers.get('content-type')?.split(';')[0]?.trim().toLowerCase() !== 'application/json')
    throw new RequestError(415, 'Content-Type must be application/json');
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    // The parser's own message quotes the body, which may hold a secret.
    throw new RequestError(400, 'the body is not valid JSON');
  }
}

/** The handler for a route that changes something. */
export function changeRoute(
  change: (asking: Asking & { body: unknown; id: string }) => Promise<object | void>,
): (request: Request, context: { params: Promise<{ id?: string }> }) => Promise<Response> {
  return (request, context) =>
    answer(request, async (asking) => {
      return (
        (await change({ ...asking, body: await readJson(request), id: (await context.params)?.id ?? '' })) ??
        {}
      );
    });
}

/** The same, for a route under `/api/v1/servers/{name}`. */
export function serverChangeRoute(
  change: (server: ServerRow, asking: Asking & { body: unknown }) => Promise<void>,
): ReturnType<typeof serverRoute> {
  return (request, context) =>
    changeRoute(async (asking) =>
      change(await findServer(asking.db, (await context.params).name, asking.query.environment), asking),
    )(request, { params: Promise.resolve({}) });
}
