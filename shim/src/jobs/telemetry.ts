import type { Attributes } from '@opentelemetry/api';
import { ATTR, type JobEvent, ROLE } from '../../../protocol/conventions.js';
import type { Monitor } from '../core/monitor.js';
import { parentOfJob } from '../core/trace-context.js';
import { publicId } from '../digest.js';
import type { Job } from './definition.js';
import { type JobRecord, stateOf } from './record.js';

function eventsBetween(before: JobRecord | undefined, after: JobRecord): JobEvent[] {
  if (!before) return ['queued'];
  const happened: [JobEvent, boolean][] = [
    ['resumed', before.owner.id !== after.owner.id],
    ['started', before.startedAt !== after.startedAt],
    ['cancel_requested', before.cancelRequestedAt !== after.cancelRequestedAt],
    ['ended', !before.ending && !!after.ending],
  ];
  return happened.flatMap(([event, did]) => (did ? event : []));
}

/** Reports a job to the dashboard, if its server is instrumented. */
export class JobTelemetry {
  constructor(
    private readonly job: Job,
    private readonly monitor: () => Monitor | undefined,
    private readonly now: () => number,
  ) {}

  /** Every span about a job carries its whole state, so that any one can stand in for another that was lost. */
  attributes(event: JobEvent, record: JobRecord): Attributes {
    const { createdAt, startedAt, ending } = record;
    const now = this.now();
    return {
      [ATTR.jobId]: publicId(this.job.name, record.id),
      [ATTR.jobName]: this.job.name,
      [ATTR.jobEvent]: event,
      [ATTR.jobState]: stateOf(record, now),
      [ATTR.jobAgeMs]: Math.max(0, now - createdAt),
      [ATTR.jobQueuedMs]: startedAt && Math.max(0, startedAt - createdAt),
      [ATTR.jobDurationMs]: ending && ending.at - createdAt,
      [ATTR.jobOutcome]: ending?.outcome,
      [ATTR.jobEndUnseen]: ending?.unseen,
      [ATTR.jobError]: ending && 'report' in ending ? ending.report : undefined,
      [ATTR.jobLimitMs]: record.timeoutMs,
      [ATTR.jobAuto]: this.job.auto || undefined,
      [ATTR.jobAutoMinMs]: this.job.timeoutBounds?.min,
      [ATTR.jobAutoMaxMs]: this.job.timeoutBounds?.max,
      [ATTR.jobHoldMs]: this.job.holdMs,
      [ATTR.jobPollIntervalMs]: this.job.pollIntervalMs,
    };
  }

  changed(before: JobRecord | undefined, after: JobRecord): void {
    for (const event of eventsBetween(before, after)) this.emit(event, after);
  }

  emit(event: JobEvent, record: JobRecord, more?: Attributes): void {
    this.monitor()
      ?.startSpan(ROLE.job, { ...this.attributes(event, record), ...more }, parentOfJob(record))
      .end();
  }

  list(describe: () => Attributes): () => void {
    return this.monitor()?.listJob(describe) ?? (() => {});
  }
}
