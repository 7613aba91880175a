import { groupBy } from '../../model/collections';
import { formatCount, plural } from '../../model/format';
import type { JobView } from '../../store/jobs/view';
import { healthyIfAnswering } from '../detect/condition';
import type { Rule } from '../detect/rule';
import { tunable, type Tuning } from '../detect/tuning';

const isStalled = (job: JobView): boolean => job.marks.includes('stalled');

export const stalledJobs: Rule<Tuning> = {
  name: 'stalled_jobs',
  label: 'Stalled jobs',
  description: 'Jobs have stopped making progress.',
  rank: 70,
  status: 'stuck',
  settings: tunable({ severity: 'warning', minCount: 1, minRate: 0.1 }),
  looksAt: { server: ({ live }) => live.jobs.some(isStalled), series: () => false, baselines: null },
  read({ evidence: { live, scopes }, now }, { minCount, minRate }, last) {
    if (!live) return 'unknown';
    const running = live.jobs.filter((job) => job.declared || job.runningMs !== null);
    for (const [name, jobs] of groupBy(running, (job) => job.name)) {
      const stalled = jobs.filter(isStalled);
      if (!stalled[0] || stalled.length < Math.max(minCount, minRate * jobs.length)) continue;
      return {
        tool: name,
        summary: `${name}: ${formatCount(stalled.length)} of ${plural(jobs.length, 'job')} stalled (${stalled[0].note})`,
        count: stalled.length,
        of: jobs.length,
        since: now - (stalled[0].quietMs ?? 0),
      };
    }
    return live.reporting ? 'healthy' : healthyIfAnswering(scopes[0], last);
  },
  replay: null,
  symptom: { shows: [] },
  distortsCalls: true,
};
