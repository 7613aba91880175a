import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatDuration } from '@/lib/model/format';
import type { JobDetail, JobLine } from '@/lib/views/jobs/describe-job';
import { Timestamp } from '../clock';
import { OUTCOME_STYLES } from '../outcomes';
import { describeProgress } from '../progress';
import { Section } from '../section';
import { hasEnded } from './job-status';

const ENDINGS: Record<string, string> = {
  ok: 'Ready',
  error: 'Failed',
  timeout: 'Timed out',
  cancelled: 'Cancelled',
};

const REQUESTS: Partial<Record<JobLine['event'], string>> = {
  start: 'tools/call',
  get: 'tasks/get',
  wait: 'tasks/result',
  update: 'tasks/update',
  cancel: 'tasks/cancel',
};

const wasCutOff = ({ callOutcome }: JobLine): boolean =>
  callOutcome !== null && callOutcome !== 'ok' && callOutcome !== 'error';

function describe(line: JobLine, job: JobDetail): { text: string; tone?: string } {
  const { event, tool, instance, state, callOutcome } = line;
  if (tool && callOutcome) {
    const answer = wasCutOff(line) ? OUTCOME_STYLES[callOutcome].label.toLowerCase() : (state ?? 'no state');
    return { text: `${tool} → ${answer}`, tone: wasCutOff(line) ? 'text-warn' : undefined };
  }
  // A client guard reports a task's requests without their calls.
  if (REQUESTS[event]) return { text: `${REQUESTS[event]} → ${state ?? 'no state'}` };
  if (event === 'progress') return { text: describeProgress(line), tone: 'text-soft' };
  if (event === 'lost') return { text: 'Lost: last heard of here', tone: 'font-medium text-bad' };
  if (event === 'ended') {
    const text = [ENDINGS[job.outcome ?? ''] ?? 'Failed', job.reason].filter(Boolean).join(': ');
    return { text, tone: job.state === 'failed' ? 'font-medium text-bad' : 'font-medium' };
  }
  const texts: Partial<Record<JobLine['event'], string>> = {
    queued: 'Accepted',
    started: `Work began on ${instance}`,
    resumed: `Taken over by ${instance}`,
    input_required: 'Asked its caller for input',
    input_given: 'Got its input',
    cancel_requested: 'Cancel requested',
    stopped: 'Its work stopped',
    read: 'Result read as a resource',
  };
  return { text: texts[event] ?? event, tone: 'font-medium' };
}

export function JobTimeline({ job }: { job: JobDetail }): ReactNode {
  const start = Date.parse(job.createdAt);
  // Work normally stops when its job ends, so that event is shown only if it came later.
  const isWorthShowing = ({ event, at }: JobLine): boolean =>
    event !== 'stopped' || Date.parse(at) - Date.parse(job.endedAt ?? job.createdAt) > 1_000;
  const lines = job.timeline.filter(isWorthShowing);
  const length = Math.max(1, Date.parse((hasEnded(job) && lines.at(-1)?.at) || job.now) - start);
  const share = (ms: number): string => `${Math.min(100, Math.max(0, (100 * ms) / length))}%`;
  const shownPolls = lines.filter(({ event }) => event === 'get' || event === 'wait').length;

  return (
    <Section
      title="Timeline"
      aside={shownPolls < job.polls && `The newest ${shownPolls} of ${job.polls} polls`}
    >
      <ol className="pb-1.5">
        {lines.map((line) => {
          const { text, tone } = describe(line, job);
          const offset = Math.max(0, Date.parse(line.at) - start);
          const callMs = line.callMs ?? 0;
          return (
            <li
              key={line.spanId}
              className="grid grid-cols-[4.5rem_1fr] items-baseline gap-x-3 px-3 py-1 hover:bg-hover @max-[18rem]:flex @max-[18rem]:flex-col lg:grid-cols-[5rem_5rem_1fr_40%]"
            >
              <Timestamp at={line.at} seconds className="text-xs text-soft max-lg:hidden" />
              <span className="text-right text-xs whitespace-nowrap text-soft tabular-nums">
                +{formatDuration(offset)}
              </span>
              <span className="min-w-0 wrap-anywhere">
                <span className={tone}>{isolate(text)}</span>{' '}
                {line.callMs !== null && (
                  <span className="text-xs text-soft">
                    {[`after ${formatDuration(line.callMs)}`.replaceAll(' ', '\u00a0'), line.client]
                      .filter(Boolean)
                      .join(' · ')}
                  </span>
                )}
              </span>
              <span
                aria-hidden
                className="relative mr-1.5 h-2 self-center border-l border-line max-lg:hidden"
              >
                <span
                  className={`absolute inset-y-0 min-w-1.5 rounded-sm ${wasCutOff(line) ? 'bg-error' : line.tool ? 'bg-link' : `bg-current ${tone}`}`}
                  style={{ left: share(offset - callMs), width: share(callMs) }}
                />
              </span>
            </li>
          );
        })}
      </ol>
    </Section>
  );
}
