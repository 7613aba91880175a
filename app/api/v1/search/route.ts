import { search } from '@/lib/fleet/search';
import { answer } from '@/lib/http/answer';

export const GET = (request: Request): Promise<Response> =>
  answer(request, ({ db, query }) => search(db, query));
