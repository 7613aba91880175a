import { formatAge, formatCount, plural } from '../../model/format';
import type { Rule } from '../detect/rule';
import { tunable, type Tuning } from '../detect/tuning';

const MAX_NAMED = 5;

/** detect/silent-together.ts finds the servers, and chooses the one whose alert stands for them all. */
export const fleetSilent: Rule<Tuning> = {
  name: 'fleet_silent',
  label: 'Servers silent together',
  description: 'Several servers stop reporting at once, as when a collector stops. They share one alert.',
  rank: 15,
  status: 'silent',
  settings: tunable({ severity: 'critical', minCount: 4 }),
  looksAt: { server: ({ silentTogether }) => !!silentTogether, series: () => false, baselines: null },
  read({ evidence: { silentTogether }, now }) {
    if (!silentTogether) return 'healthy';
    const { servers, since, isDoubtful } = silentTogether;
    const more = servers.length > MAX_NAMED ? ` and ${formatCount(servers.length - MAX_NAMED)} more` : '';
    const who = `${plural(servers.length, 'server')} stopped reporting together ${formatAge(now - since)} ago`;
    return {
      tool: null,
      summary: `${who}: ${servers.slice(0, MAX_NAMED).join(', ')}${more}. Check what they share, such as a collector, a network or a host`,
      count: servers.length,
      of: servers.length,
      since,
      servers,
      ...(isDoubtful && { severity: 'warning' }),
    };
  },
  replay: null,
  symptom: { shows: [] },
  distortsCalls: false,
};
