import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatAge, formatCount } from '@/lib/model/format';
import type { JobView } from '@/lib/store/jobs/view';
import type { RunningCall } from '@/lib/store/live/running';
import { Badge } from '../badges';
import { Timestamp } from '../clock';
import { useIsMixed, useScope } from '../environments';
import { jobHref, Link, serverHref, type ServerRef } from '../links';
import { OUTCOME_STYLES } from '../outcomes';
import { describeRunning, ProgressBar } from '../progress';
import { type Column, Table, textColumn } from '../table';
import { useStableOrder } from '../use-stable-order';
import { Age, Elapsed, LastProgress } from './age';
import { describeTrouble, JobBadge, JobProgress } from './job-status';

const keyOf = ({ environment, server, id }: JobView | RunningCall): string =>
  `${environment}\n${server}\n${id}`;

interface RowProps {
  badge: ReactNode;
  name: string;
  href: string;
  where: ServerRef;
  trouble: string | null;
  detail: string | null;
  progress: ReactNode;
  age: ReactNode;
  children: ReactNode;
}

function Row({ badge, name, href, where, trouble, detail, progress, age, children }: RowProps): ReactNode {
  const isMixed = useIsMixed();
  return (
    <tr className="relative hover:bg-hover">
      <td className="text-left corner">{badge}</td>
      <th scope="row" className="words">
        <div className="max-lg:pr-24">
          <Link href={href} className="font-semibold after:absolute after:inset-0">
            {name}
          </Link>{' '}
          <span className="text-soft">on {isolate(where.server)}</span>{' '}
          {isMixed && <span className="tag">{where.environment}</span>}
        </div>
        <p className={`text-xs lg:line-clamp-2 ${trouble ? 'max-lg:text-sm' : 'text-soft max-lg:hidden'}`}>
          {trouble ?? detail}
        </p>
      </th>
      <td className="words">{progress}</td>
      <td className="max-lg:col-span-full">{age}</td>
      {children}
    </tr>
  );
}

const columnsOf = (what: string, age: string, figures: string[]): Column[] => [
  textColumn('Status', 'w-28'),
  textColumn(what),
  textColumn('Progress', 'w-1/5'),
  { label: age, className: 'w-50' },
  ...figures.map((label) => ({ label, className: figures.length > 2 ? 'w-26' : 'w-52' })),
];

export function JobsTable({ jobs, over }: { jobs: JobView[]; over: boolean }): ReactNode {
  const [rows, holdOrder] = useStableOrder(jobs, keyOf);
  const scope = useScope();
  const timeLabel = over ? 'Ended' : 'Last progress';
  const row = (job: JobView): ReactNode => (
    <Row
      key={keyOf(job)}
      badge={<JobBadge job={job} />}
      name={job.name}
      href={jobHref(job, scope)}
      where={job}
      trouble={describeTrouble(job)}
      detail={[job.id.slice(0, 8), job.task && 'task', job.synthetic ? 'synthetic' : job.client]
        .filter(Boolean)
        .join(' · ')}
      progress={<JobProgress job={job} />}
      age={<Age ms={job.ageMs} waitedMs={job.waitedMs} usual={job.usual} final={over} />}
    >
      <td data-label="Queued">
        <Elapsed ms={job.queuedMs} final={over || job.runningMs !== null} />
      </td>
      <td data-label="Running">
        <Elapsed ms={job.runningMs} final={over} />
      </td>
      <td data-label={timeLabel}>
        {job.endedAt && over ? <Timestamp at={job.endedAt} seconds /> : <LastProgress {...job} />}
      </td>
      <td data-label="Polls" className="max-lg:text-right">
        {formatCount(job.polls)}
      </td>
    </Row>
  );
  const columns = columnsOf('Job', over ? 'Duration' : 'Age', ['Queued', 'Running', timeLabel, 'Polls']);
  return (
    <Table aria-label="Jobs" className="lg:table-fixed" columns={columns} body={holdOrder}>
      {rows.map(row)}
    </Table>
  );
}

export function RunningCallsTable({ calls }: { calls: RunningCall[] }): ReactNode {
  const [rows, holdOrder] = useStableOrder(calls, keyOf);
  const scope = useScope();
  const row = (call: RunningCall): ReactNode => {
    const { stuck, cutOff, tool, quietMs, waitingForCaller } = call;
    const ranOn = cutOff && `Nobody waits for this work: ${OUTCOME_STYLES[cutOff].label.toLowerCase()}`;
    return (
      <Row
        key={keyOf(call)}
        badge={
          <Badge tone={stuck ? 'bad' : cutOff ? 'warn' : 'quiet'}>
            {stuck ? 'Stuck' : cutOff ? 'Runs on' : waitingForCaller ? 'Waiting' : 'Running'}
          </Badge>
        }
        name={tool}
        href={serverHref(call, scope)}
        where={call}
        trouble={stuck ? `No progress for ${formatAge(quietMs)}` : ranOn}
        detail={call.client}
        progress={
          <>
            <ProgressBar
              {...call}
              name={tool}
              tone={stuck ? 'stuck' : waitingForCaller ? 'still' : 'moving'}
            />
            <span className="text-xs text-soft lg:line-clamp-1">{describeRunning(call)}</span>
          </>
        }
        age={<Age ms={call.elapsedMs} usual={call.usual} />}
      >
        <td data-label="Last progress" className="max-lg:col-span-2">
          <LastProgress {...call} />
        </td>
        <td data-label="Limit">
          <Elapsed ms={call.limitMs} final />
        </td>
      </Row>
    );
  };
  const columns = columnsOf('Tool', 'Age', ['Last progress', 'Limit']);
  return (
    <Table aria-label="Calls" className="lg:table-fixed" columns={columns} body={holdOrder}>
      {rows.map(row)}
    </Table>
  );
}
