import { formatAge } from '../../model/format';
import { healthyIfAnswering } from '../detect/condition';
import type { Rule } from '../detect/rule';
import { tunable, type Tuning } from '../detect/tuning';

export const serverSilent: Rule<Tuning> = {
  name: 'server_silent',
  label: 'Server silent',
  description: 'The last instance of a long-lived server vanished or crashed.',
  rank: 50,
  status: 'silent',
  settings: tunable({ severity: 'critical' }),
  looksAt: {
    server: ({ live, isInSharedAlert }) => live.silentSince !== null && !isInSharedAlert,
    series: () => false,
    baselines: null,
  },
  read({ evidence: { live, scopes, isInSharedAlert }, now }, _tuning, last) {
    if (!live || isInSharedAlert) return 'unknown';
    const { silentSince: since, reporting } = live;
    if (since === null) return reporting ? 'healthy' : healthyIfAnswering(scopes[0], last);
    const summary = `No heartbeat for ${formatAge(now - since)}, and no clean exit`;
    return { tool: null, summary, count: 1, of: 1, since };
  },
  replay: null,
  symptom: { shows: [] },
  // Calls that arrive while heartbeats are missing are as typical as any others.
  distortsCalls: false,
};
