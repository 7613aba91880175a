import { RequestError } from '../../model/errors';
import { object, text } from '../../model/shapes';
import { assertWritable } from '../../store/db/health';
import { attempt } from '../attempt';
import type { Operation } from '../operation';
import { sendJson } from '../route';
import { runtime } from '../runtime';

/** Load balancers call this, so unlike other operations it ignores its query, and every failure is a 503. */
export const health: Operation = {
  id: 'health',
  method: 'GET',
  path: '/api/health',
  scopes: 'anyone',
  summary: '200 once it can ingest, else 503',
  answer: object({ status: text }),
  async serve({ response, access }) {
    const result = await attempt(new URLSearchParams(), async ({ db }) => {
      await assertWritable(db);
      const { failureReason } = runtime().ingest;
      if (failureReason) throw new RequestError(503, `spans cannot be stored: ${failureReason}`);
    });
    if ('data' in result) return sendJson(response, 200, { status: 'ok' });
    // The cause can name hosts, so only those who may read get it.
    const mayRead = access !== 'none' && access !== 'ingest';
    sendJson(response, 503, mayRead ? result.failure : { error: 'Tailwatch cannot ingest' });
  },
};
