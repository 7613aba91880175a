import type { ReactNode } from 'react';
import type { Running } from '@/lib/store/live/running';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import { OpenCircuits } from './circuits';
import { RunningCalls } from './running-calls';

interface Props {
  detail: Pick<ServerDetail, 'toolCircuits' | 'liveInstances' | 'now'>;
  running: Running;
  isPart?: boolean;
}

/** What is happening now comes before the range's figures. */
export function LiveWork({ detail, running, isPart }: Props): ReactNode {
  return (
    <div className="flex flex-wrap gap-4 *:min-w-0 *:flex-1 *:basis-96">
      <OpenCircuits {...detail} />
      <RunningCalls running={running} isPart={isPart} reports={detail.liveInstances > 0} />
    </div>
  );
}
