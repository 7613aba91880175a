import Link from 'next/link';
import type { ReactNode } from 'react';
import { formatAge, formatCount } from '@/lib/model/format';
import type { JobView } from '@/lib/store/jobs/view';
import type { RunningCall } from '@/lib/store/live/running';
import { Moment } from '../clock';
import { NoData } from '../figures';
import { jobHref, serverHref } from '../links';
import { OUTCOME_STYLES } from '../outcomes';
import { describeProgress, ProgressBar } from '../progress';
import { Badge } from '../status';
import { useStillOrder } from '../use-still-order';
import { Age, Elapsed } from './age';
import { JobBadge, JobProgress, troubleOf } from './job-status';

const keyOf = ({ environment, server, id }: JobView | RunningCall): string =>
  `${environment}\n${server}\n${id}`;
const ago = (ms: number | null): ReactNode => (ms === null ? <NoData /> : `${formatAge(ms)} ago`);

interface RowProps {
  badge: ReactNode;
  name: string;
  href: string;
  where: string;
  trouble: string | null;
  detail: string | null;
  progress: ReactNode;
  age: ReactNode;
  children: ReactNode;
}

function Row({ badge, name, href, where, trouble, detail, progress, age, children }: RowProps): ReactNode {
  return (
    <tr className="relative hover:bg-hover">
      <td className="text-left max-lg:absolute max-lg:top-2.5 max-lg:right-3">{badge}</td>
      <th scope="row" className="words">
        <div className="max-lg:pr-24">
          <Link href={href} prefetch={false} className="font-semibold after:absolute after:inset-0">
            {name}
          </Link>{' '}
          <span className="text-soft">on {where}</span>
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

function Table({ label, columns, body }: { label: string; columns: string[]; body: ReactNode }): ReactNode {
  const [what, age, ...figures] = columns;
  return (
    <table className="figures lg:table-fixed" aria-label={label}>
      <thead>
        <tr>
          <th scope="col" className="words w-28">
            Status
          </th>
          <th scope="col" className="words">
            {what}
          </th>
          <th scope="col" className="words w-1/5">
            Progress
          </th>
          <th scope="col" className="w-50">
            {age}
          </th>
          {figures.map((figure) => (
            <th key={figure} scope="col" className={figures.length > 2 ? 'w-24' : 'w-48'}>
              {figure}
            </th>
          ))}
        </tr>
      </thead>
      {body}
    </table>
  );
}

type Place = (work: JobView | RunningCall) => string;

export function JobsTable({
  jobs,
  over,
  place,
}: {
  jobs: JobView[];
  over: boolean;
  place: Place;
}): ReactNode {
  const [rows, holdStill] = useStillOrder(jobs, keyOf);
  const third = over ? 'Ended' : 'Last progress';
  const row = (job: JobView): ReactNode => (
    <Row
      key={keyOf(job)}
      badge={<JobBadge job={job} />}
      name={job.name}
      href={jobHref(job)}
      where={place(job)}
      trouble={troubleOf(job)}
      detail={[job.id.slice(0, 8), job.synthetic ? 'synthetic' : job.client].filter(Boolean).join(' · ')}
      progress={<JobProgress job={job} />}
      age={<Age ms={job.ageMs} usual={job.usual} final={over} />}
    >
      <td data-label="Queued">
        <Elapsed ms={job.queuedMs} final={over || job.runningMs !== null} />
      </td>
      <td data-label="Running">
        <Elapsed ms={job.runningMs} final={over} />
      </td>
      <td data-label={third}>
        {job.endedAt && over ? (
          <Moment at={job.endedAt} seconds />
        ) : (
          ago(job.progress === null ? null : job.quietMs)
        )}
      </td>
      <td data-label="Polls">{formatCount(job.polls)}</td>
    </Row>
  );
  return (
    <Table
      label="Jobs"
      columns={['Job', over ? 'Duration' : 'Age', 'Queued', 'Running', third, 'Polls']}
      body={<tbody {...holdStill}>{rows.map(row)}</tbody>}
    />
  );
}

export function CallsTable({ calls, place }: { calls: RunningCall[]; place: Place }): ReactNode {
  const [rows, holdStill] = useStillOrder(calls, keyOf);
  const row = (call: RunningCall): ReactNode => {
    const { stuck, cutOff, tool, quietMs } = call;
    const ranOn = cutOff && `Nobody waits for this work: ${OUTCOME_STYLES[cutOff].label.toLowerCase()}`;
    return (
      <Row
        key={keyOf(call)}
        badge={
          <Badge tone={stuck ? 'bad' : cutOff ? 'warn' : 'quiet'}>
            {stuck ? 'Stuck' : cutOff ? 'Runs on' : 'Running'}
          </Badge>
        }
        name={tool}
        href={serverHref(call)}
        where={place(call)}
        trouble={stuck ? `No progress for ${formatAge(quietMs)}` : ranOn}
        detail={call.client}
        progress={
          <>
            <ProgressBar {...call} name={tool} tone={stuck ? 'stuck' : 'moving'} />
            <span className="text-xs text-soft lg:line-clamp-1">{describeProgress(call)}</span>
          </>
        }
        age={<Age ms={call.elapsedMs} usual={call.usual} />}
      >
        <td data-label="Last progress" className="max-lg:col-span-2">
          {ago(call.progress === null ? null : quietMs)}
        </td>
        <td data-label="Limit">
          <Elapsed ms={call.limitMs} final />
        </td>
      </Row>
    );
  };
  return (
    <Table
      label="Calls"
      columns={['Tool', 'Age', 'Last progress', 'Limit']}
      body={<tbody {...holdStill}>{rows.map(row)}</tbody>}
    />
  );
}
