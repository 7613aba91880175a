import { adviseFleet } from '@/lib/advice/advise-fleet';
import { answer } from '@/lib/api/http/answer';
import { RequestError } from '@/lib/model/errors';
import { ACCESS_HEADER } from '@/lib/model/scopes';

export const GET = (request: Request): Promise<Response> =>
  answer(request, ({ db, query, now }) => {
    if (request.headers.get(ACCESS_HEADER) === 'ingest' && !query.server)
      throw new RequestError(403, 'an ingest token gets only the advice of a server that it names');
    return adviseFleet(db, query, now);
  });
