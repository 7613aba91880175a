import type { ReactNode } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import { formatCount, formatDuration } from '@/lib/model/format';
import type { JobStats } from '@/lib/views/server/describe-server';
import { Button } from '../controls';
import { Duration, FIGURE_COLUMNS, FigureCells } from '../figures';
import { Link } from '../links';
import { Section } from '../section';
import { Table, textColumn } from '../table';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { Advice, type AdviceTableProps } from './advice';

function describeWait({ holdMs, pollIntervalMs }: JobStats | ToolAdvice): string {
  return holdMs && pollIntervalMs
    ? `for ${formatDuration(holdMs)} and checks every ${formatDuration(pollIntervalMs)}`
    : '';
}

const COLUMNS = [
  textColumn('Job'),
  ...FIGURE_COLUMNS.map((column) => (column.label === 'Calls' ? { ...column, label: 'Ended' } : column)),
  'Deadline',
  textColumn('Deadline advice', 'lg:pl-6'),
];

export function JobKinds({ detail, advice }: AdviceTableProps): ReactNode {
  const url = useUrl();
  if (detail.jobs.length === 0) return null;
  const row = (job: JobStats): ReactNode => {
    const itsAdvice = advice.find((item) => item.kind === 'job' && item.name === job.name);
    const isChosen = job.name === url.get('job');
    return (
      <tr key={job.name} className={isChosen ? 'bg-hover' : undefined}>
        <th scope="row" className="words lg:min-w-44">
          <Button
            aria-pressed={isChosen}
            title={isChosen ? 'Chart the tools' : 'Chart only this job'}
            onClick={() => url.set({ job: isChosen ? undefined : job.name })}
            className="name text-left aria-pressed:text-link"
          >
            {job.name}
          </Button>
          <span className="block text-xs text-soft">
            {describeWait(job)
              ? `A wait holds ${describeWait(job)}`
              : job.task
                ? 'Native tasks'
                : 'Hand-written tools'}
          </span>
        </th>
        <FigureCells figures={job} narrow={['timeouts', 'errors', 'p99']} />
        <td data-label="Deadline">
          <Duration ms={job.limitMs} />
        </td>
        <td className="words lg:w-1/3 lg:pl-6">
          <Advice advice={itsAdvice} now={detail.now} />
          {itsAdvice?.holdMs && (
            <span className="block text-xs">Best is a wait that holds {describeWait(itsAdvice)}.</span>
          )}
        </td>
      </tr>
    );
  };
  const href = `/jobs${url.query(RANGE_PARAMS, { server: detail.name, environment: detail.environment })}`;
  return (
    <Section
      title="Jobs"
      aside={
        <Link href={href} className="link">
          {formatCount(detail.openJobs)} under way
        </Link>
      }
    >
      <Table columns={COLUMNS}>{detail.jobs.map(row)}</Table>
    </Section>
  );
}
