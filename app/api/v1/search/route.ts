import { answer } from '@/lib/api/http/answer';
import { search } from '@/lib/views/fleet/search';

export const GET = (request: Request): Promise<Response> =>
  answer(request, ({ db, query }) => search(db, query));
