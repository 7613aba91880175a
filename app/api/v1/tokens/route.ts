import { createToken, listTokens } from '@/lib/access/tokens';
import { answer } from '@/lib/http/answer';
import { changeRoute } from '@/lib/http/change';

export const GET = (request: Request): Promise<Response> =>
  answer(request, async ({ db }) => ({ tokens: await listTokens(db) }));

export const POST = changeRoute(({ db, body, now }) => createToken(db, body, now));
