import { RequestError } from '../../model/errors';
import type { Access } from '../../model/scopes';
import { object, text } from '../../model/shapes';
import { assertWritable } from '../../store/db/health';
import { attempt, type QueryContext } from '../attempt';
import type { Reply } from '../live/shared-answers';
import type { Operation } from '../operation';
import { sendJson } from '../route';
import { runtime } from '../runtime';

async function check(access: Access): Promise<Reply> {
  const { ingest, now } = runtime();
  const work = async ({ db }: QueryContext): Promise<void> => {
    await assertWritable(db);
    if (ingest.failureReason) throw new RequestError(503, `spans cannot be stored: ${ingest.failureReason}`);
  };
  const result = await attempt(new URLSearchParams(), work, { lane: 'urgent' });
  if ('data' in result) return { status: 200, body: { status: 'ok' }, now: now() };
  // The cause can name hosts, so only those who may read get it.
  const mayRead = access !== 'none' && access !== 'ingest';
  return { status: 503, body: mayRead ? result.failure : { error: 'Tailwatch cannot ingest' }, now: now() };
}

/** Load balancers call this, so unlike other operations it ignores its query, waits behind no page, and every failure is a 503. */
export const health: Operation = {
  id: 'health',
  method: 'GET',
  path: '/api/health',
  scopes: 'anyone',
  summary: '200 once it can ingest, else 503',
  answer: object({ status: text }),
  questionOf: ({ actor: { access } }) => ({ key: `health ${access}`, ask: () => check(access) }),
  async serve({ response, access }) {
    const { status, body } = await check(access);
    sendJson(response, status, body);
  },
};
