import Link from 'next/link';
import type { ReactNode } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import { formatCount, formatDuration } from '@/lib/model/format';
import type { JobStats, ServerDetail } from '@/lib/views/server/describe-server';
import { Duration, FigureCells, FigureHeaders, NoData } from '../figures';
import { Section } from '../section';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { Advice } from './advice';

function waiting({ holdMs, pollIntervalMs }: Partial<Pick<JobStats, 'holdMs' | 'pollIntervalMs'>>): string {
  return holdMs && pollIntervalMs
    ? `for ${formatDuration(holdMs)} and checks every ${formatDuration(pollIntervalMs)}`
    : '';
}

export function JobKinds({
  detail,
  advice,
}: {
  detail: ServerDetail;
  advice: readonly ToolAdvice[];
}): ReactNode {
  const url = useUrl();
  if (detail.jobs.length === 0) return null;
  const row = (job: JobStats): ReactNode => {
    const own = advice.find((item) => item.kind === 'job' && item.name === job.name);
    const isChosen = job.name === url.get('job');
    return (
      <tr key={job.name} className={isChosen ? 'bg-hover' : undefined}>
        <th scope="row" className="words lg:min-w-44">
          <button
            type="button"
            aria-pressed={isChosen}
            title={isChosen ? 'Chart the tools' : 'Chart only this job'}
            onClick={() => url.set({ job: isChosen ? undefined : job.name })}
            className="name text-left aria-pressed:text-link"
          >
            {job.name}
          </button>
          <span className="block text-xs text-soft">
            {waiting(job) ? `A wait holds ${waiting(job)}` : 'Hand-written tools'}
          </span>
        </th>
        <FigureCells figures={job} narrow={['timeouts', 'errors', 'p99']} />
        <td data-label="Deadline">
          <Duration ms={job.limitMs} />
        </td>
        <td className="words lg:w-1/3 lg:pl-6">
          {own ? <Advice advice={own} /> : <NoData />}
          {own?.holdMs && <span className="block text-xs">Best is a wait that holds {waiting(own)}.</span>}
        </td>
      </tr>
    );
  };
  const href = `/jobs${url.query(RANGE_PARAMS, { server: detail.name, environment: detail.environment })}`;
  return (
    <Section
      title="Jobs"
      aside={
        <Link href={href} prefetch={false} className="link">
          {formatCount(detail.openJobs)} under way
        </Link>
      }
    >
      <table className="figures">
        <thead>
          <tr>
            <th scope="col" className="words">
              Job
            </th>
            <FigureHeaders counted="Ended" />
            <th scope="col">Deadline</th>
            <th scope="col" className="words lg:pl-6">
              Deadline advice
            </th>
          </tr>
        </thead>
        <tbody>{detail.jobs.map(row)}</tbody>
      </table>
    </Section>
  );
}
