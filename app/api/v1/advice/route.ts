import { adviseFleet } from '@/lib/advice/advise-fleet';
import { answer } from '@/lib/http/answer';

export const GET = (request: Request): Promise<Response> =>
  answer(request, ({ db, query, now }) => adviseFleet(db, query, now));
