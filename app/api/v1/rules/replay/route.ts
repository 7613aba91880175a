import { replay } from '@/lib/alerts/replay';
import { parseRule } from '@/lib/alerts/settings/rule';
import { readRuleSettings } from '@/lib/alerts/settings/stored';
import { changeRoute } from '@/lib/api/http/change';
import { RequestError } from '@/lib/model/errors';
import { findServer } from '@/lib/store/servers/find-server';

export const POST = changeRoute(async ({ db, alerting, query, body, now }) => {
  if (!query.server)
    throw new RequestError(400, 'server must name the server to replay', { parameter: 'server' });
  const server = await findServer(db, query.server, query.environment);
  // A draft takes the place of the rule that it is an edit of.
  const others = (await readRuleSettings(db, alerting)).filter(({ id }) => id !== query.replaces);
  return replay(db, server, parseRule(body), others, now);
});
