import { answer } from '@/lib/api/http/answer';
import { changeRoute } from '@/lib/api/http/change';
import { createToken, listTokens } from '@/lib/store/access/tokens';

export const GET = (request: Request): Promise<Response> =>
  answer(request, async ({ db }) => ({ tokens: await listTokens(db) }));

export const POST = changeRoute(({ db, body, now }) => createToken(db, body, now));
