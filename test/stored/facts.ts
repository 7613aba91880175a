import { createHash } from 'node:crypto';
import { listAlerts } from '../../lib/alerts/list-alerts';
import { listSilences } from '../../lib/alerts/settings/silences';
import { readChannels, readRuleSettings } from '../../lib/alerts/settings/stored';
import { DAY } from '../../lib/model/time';
import { TokenCache } from '../../lib/store/access/token-cache';
import { listJobs } from '../../lib/store/jobs/list-jobs';
import { chooseServers } from '../../lib/store/servers/find-server';
import { listCalls } from '../../lib/views/calls/list-calls';
import { listServers } from '../../lib/views/fleet/list-servers';
import { describeIncident } from '../../lib/views/incident/describe-incident';

const NO_FILE = { rules: [], channels: [], baseUrl: 'http://localhost' };
const pick = (rows, keys) =>
  rows.map((row) => Object.fromEntries(keys.split(' ').map((key) => [key, row[key]])));

/** What a user would miss if an upgrade lost it, and none of the wording. */
export async function readFacts(db, now, token) {
  const range = { from: now - DAY, to: now };
  const servers = await chooseServers(db, {});
  // The further back a range starts, the coarser the rollups that it reads.
  const figures = async (days) =>
    pick(
      (await listServers(db, { range: { from: now - days * DAY, to: now } }, now)).servers.toSorted((a, b) =>
        a.name < b.name ? -1 : 1,
      ),
      'name environment outcomes p50Ms p99Ms',
    );
  const { calls } = await listCalls(db, servers, { range, limit: 1_000 }, now);
  const { alerts } = await listAlerts(db, NO_FILE, { range }, now);
  const incidents = await Promise.all(alerts.map(({ id }) => describeIncident(db, NO_FILE, id, now)));
  const eachCall = JSON.stringify(pick(calls, 'id server tool outcome durationMs endedAt version client'));
  return {
    byMinute: await figures(1),
    byHour: await figures(7),
    byDay: await figures(90),
    calls: { count: calls.length, digest: createHash('sha256').update(eachCall).digest('hex') },
    jobs: pick((await listJobs(db, servers, { range }, now)).jobs, 'id server name state'),
    alerts: pick(alerts, 'id server rule state since'),
    incidents: pick(incidents, 'during'),
    channels: await readChannels(db, NO_FILE),
    rules: await readRuleSettings(db, NO_FILE),
    silences: await listSilences(db, now),
    scope: (await new TokenCache(db).find(token, now)).scope,
  };
}
