import { revokeToken } from '@/lib/access/tokens';
import { changeRoute } from '@/lib/http/change';
import { runtime } from '@/lib/runtime';

export const DELETE = changeRoute(({ db, id }) => revokeToken(db, id).then(runtime().refreshTokens));
