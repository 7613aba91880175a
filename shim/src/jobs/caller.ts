import { field, parseJson } from '../../../protocol/fields.js';
import type { HandlerContext } from '../sdk/shapes.js';
import type { AuthInfo, JobSettings } from './definition.js';

export interface Caller {
  /** Only this tenant may use the job's handle. */
  tenant: string;
  /** Callers in one scope share idempotency keys. */
  keyScope: string;
  /** Strangers share the tenant, so only the secrecy of a handle keeps their jobs apart. */
  isShared: boolean;
}

function subjectOf({ token, extra }: AuthInfo): string | undefined {
  // The server has verified the token before any handler runs.
  const claims = parseJson(Buffer.from(String(token).split('.')[1] ?? '', 'base64url').toString());
  const names = ['sub', 'subject', 'userId', 'user_id'].map((name) => field(extra, name));
  return [...names, field(extra, 'claims', 'sub'), field(extra, 'user', 'id'), field(claims, 'sub')]
    .find((name) => typeof name === 'number' || (typeof name === 'string' && name !== ''))
    ?.toString();
}

export async function callerOf(context: HandlerContext, name: JobSettings['tenant']): Promise<Caller> {
  const auth = (field(context, 'authInfo') ?? field(context, 'http', 'authInfo')) as AuthInfo | undefined;
  if (name) {
    const tenant: unknown = await name(auth, context);
    // A missing claim would otherwise make one tenant of everyone who lacks it.
    if (typeof tenant !== 'string' || !tenant) throw new Error('The server could not tell who the caller is');
    return { tenant, keyScope: tenant, isShared: false };
  }
  if (!auth) return { tenant: '', keyScope: '', isShared: true };
  const subject = subjectOf(auth);
  const tenant = JSON.stringify(subject === undefined ? [auth.clientId] : [auth.clientId, subject]);
  const isShared = subject === undefined;
  // All users of one application share its client id, and may well choose the same key.
  return { tenant, keyScope: isShared ? `${tenant} ${auth.token}` : tenant, isShared };
}
