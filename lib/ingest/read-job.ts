import {
  ATTR,
  JOB_ACTIONS,
  JOB_STATES,
  JOB_STEPS,
  OUTCOMES,
  TASK_OBSERVERS,
} from '../../protocol/conventions';
import { hexId } from '../model/ids';
import { DAY } from '../model/time';
import { KEEP } from '../store/db/retention';
import type { ReportedJob } from '../store/db/instance-schema';
import type { SpanRow } from '../store/db/span-schema';
import type { JobReport } from '../store/jobs/fold';
import type { Attributes, OtlpSpan } from './otlp/span';
import type { Timing } from './span-row';
import {
  clientName,
  count,
  finite,
  label,
  milliseconds,
  nameOrOther,
  oneOf,
  scrubbedText,
  text,
} from './values';

const EVENTS = [...JOB_ACTIONS, ...JOB_STEPS];

export const readJobId = (attributes: Attributes): string | null =>
  hexId(text(attributes, ATTR.jobId).toLowerCase(), 32);

export function readProgress(attributes: Attributes): Omit<ReportedJob, 'id' | 'longestGapMs'> {
  return {
    progress: finite(attributes, ATTR.progress),
    total: finite(attributes, ATTR.progressTotal),
    message: scrubbedText(attributes, ATTR.progressMessage),
    progressAgeMs: milliseconds(attributes, ATTR.progressAgeMs),
  };
}

export function readListedJob(attributes: Attributes): ReportedJob | undefined {
  const id = readJobId(attributes);
  if (!id) return undefined;
  const failures = count(attributes, ATTR.jobFailedChecks);
  return {
    id,
    ...readProgress(attributes),
    longestGapMs: milliseconds(attributes, ATTR.longestGapMs),
    ...(!!failures && {
      failedChecks: { count: failures, error: scrubbedText(attributes, ATTR.jobCheckError) },
    }),
  };
}

export function readJob(
  span: OtlpSpan,
  timing: Timing,
  call?: SpanRow,
  tool?: string,
): JobReport | undefined {
  const { attributes } = span;
  const jobId = attributes.has(ATTR.jobId) ? readJobId(attributes) : null;
  const event = jobId && oneOf(attributes, ATTR.jobEvent, EVENTS);
  if (!jobId || !event) return undefined;
  const report = reportOf(span, timing, jobId, event, call, tool);
  const { ageMs, durationMs } = report;
  // The job's row may be gone by now, and a late poll must not count it again.
  return ageMs !== null && durationMs !== null && ageMs - durationMs > KEEP.spans - DAY ? undefined : report;
}

/** Whatever the span does not say is null or false. */
export function reportOf(
  { attributes, resource }: Pick<OtlpSpan, 'attributes' | 'resource'>,
  { traceId, spanId, endedAt: at }: { traceId: string | null; spanId: string; endedAt: number },
  jobId: string,
  event: JobReport['line']['event'],
  call?: SpanRow,
  tool?: string,
): JobReport {
  const ms = (key: string): number | null => milliseconds(attributes, key);
  const { progressAgeMs, ...progress } = readProgress(attributes);
  return {
    name: nameOrOther(attributes, ATTR.jobName),
    line: {
      jobId,
      spanId,
      traceId,
      at,
      event,
      state: oneOf(attributes, ATTR.jobState, JOB_STATES) ?? null,
      instance: label(resource, ATTR.instance),
      observer: oneOf(attributes, ATTR.jobObserver, TASK_OBSERVERS) ?? null,
      tool: tool ?? null,
      client: call?.client ?? clientName(attributes, ATTR.clientName),
      callOutcome: call?.outcome ?? null,
      callMs: call?.durationMs ?? null,
      ...progress,
    },
    declared: attributes.get(ATTR.jobDeclared) === true,
    named: attributes.has(ATTR.jobName),
    served: attributes.get(ATTR.jobServed) === true,
    waiting: attributes.get(ATTR.jobWaiting) === true,
    waitedMs: ms(ATTR.jobWaitedMs),
    fetched: attributes.has(ATTR.jobFetched) ? attributes.get(ATTR.jobFetched) === true : null,
    ageMs: ms(ATTR.jobAgeMs),
    queuedMs: ms(ATTR.jobQueuedMs),
    durationMs: ms(ATTR.jobDurationMs),
    outcome: oneOf(attributes, ATTR.jobOutcome, OUTCOMES) ?? null,
    endUnseen: attributes.get(ATTR.jobEndUnseen) === true,
    error: scrubbedText(attributes, ATTR.jobError),
    progressAgeMs,
    longestGapMs: ms(ATTR.longestGapMs),
    limitMs: ms(ATTR.jobLimitMs) || null,
    holdMs: ms(ATTR.jobHoldMs) || null,
    pollIntervalMs: ms(ATTR.jobPollIntervalMs) || null,
    auto: attributes.get(ATTR.jobAuto) === true,
    autoMinMs: ms(ATTR.jobAutoMinMs) || null,
    autoMaxMs: ms(ATTR.jobAutoMaxMs) || null,
  };
}
