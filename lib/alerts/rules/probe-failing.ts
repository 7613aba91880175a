import { plural } from '../../model/format';
import type { Rule } from '../detect/rule';
import { tunable, type Tuning } from '../detect/tuning';

const settings = tunable({ severity: 'critical', minCount: 3 });

export const probeFailing: Rule<Tuning> = {
  name: 'probe_failing',
  label: 'Probe failing',
  description: "Several of the server's probes have failed in a row.",
  rank: 45,
  status: 'failing',
  settings: {
    ...settings,
    phrases: { minCount: 'at least # in a row' },
  },
  looksAt: {
    server: ({ live }, { minCount }) => (live.probe?.failures ?? 0) >= minCount,
    series: () => false,
    baselines: null,
  },
  read({ evidence: { live, notBefore } }, { minCount }) {
    if (!live) return 'unknown';
    const { probe } = live;
    if (!probe) return 'gone';
    // A result from before Tailwatch was down, or before the last alert ended, says nothing about now.
    if (!probe.isFresh || probe.at <= notBefore) return 'unknown';
    const { failures, failure } = probe;
    if (!failure) return 'healthy';
    if (failures < minCount || failure.kind === 'overridden') return 'unknown';
    const summary = `${plural(failures, 'probe')} failed${failures > 1 ? ' in a row' : ''}: ${failure.reason}`;
    return { tool: null, summary, count: failures, of: failures, since: Math.max(failure.since, notBefore) };
  },
  replay: null,
  symptom: { shows: [] },
  // A probe can fail on its own token or route, while callers' calls are as typical as any others.
  distortsCalls: false,
};
