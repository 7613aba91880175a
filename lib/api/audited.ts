import type { Actor } from '../model/actor';
import { type AuditAction, onRecord } from '../store/access/audit';
import type { QueryContext } from './attempt';

type Request = QueryContext<object> & { params: object; actor: Actor };

export interface Audited<Context> {
  audit?: AuditAction | null;
  /**
   * What is being changed, in words that hold no secret. It is asked before the change, so it can name what is about to be
   * removed. The default is the server or the id in the path. Nothing of a body goes on record unless this gives it.
   */
  subject?: (context: Context) => string | Promise<string>;
}

/** "billing in production", as the request named it. */
export function namedInPath({ params, query }: Pick<Request, 'params' | 'query'>): string {
  const { environment } = query as { environment?: string };
  return Object.values(params).join(' ') + (environment ? ` in ${environment}` : '');
}

/** Makes a handler put its changes on record. */
export function audited<Context extends Request, Result>(
  { audit: action, subject = namedInPath }: Audited<Context>,
  handle: (context: Context) => Promise<Result>,
): (context: Context) => Promise<Result> {
  if (!action) return handle;
  return async (context) => {
    const { db, actor, now } = context;
    return onRecord(db, { actor, action, subject: await subject(context) }, now, () => handle(context));
  };
}
