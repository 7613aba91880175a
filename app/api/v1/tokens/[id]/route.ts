import { changeRoute } from '@/lib/api/http/change';
import { runtime } from '@/lib/api/runtime';
import { revokeToken } from '@/lib/store/access/tokens';

export const DELETE = changeRoute(({ db, id }) => revokeToken(db, id).then(runtime().refreshTokens));
