import { and, desc, eq, inArray, isNull, ne, notInArray, or } from 'drizzle-orm';
import { z } from 'zod';
import { JOB_ACTIONS, JOB_STATES, JOB_STEPS } from '../../../protocol/conventions';
import { RequestError } from '../../model/errors';
import { hexId } from '../../model/ids';
import {
  each,
  maybeNumber,
  maybeText,
  named,
  object,
  outcome,
  progress,
  text,
  time,
} from '../../model/shapes';
import { iso } from '../../model/time';
import type { Db } from '../../store/db/database';
import { type JobEventRow, jobEvents, type JobRow, jobs } from '../../store/db/job-schema';
import { viewsOf } from '../../store/jobs/read-views';
import { jobSchema } from '../../store/jobs/view';
import type { ServerRow } from '../../store/servers/find-server';
import { readWorkingInstances } from '../../store/servers/instances';

const MAX_LINES = 200;
const POLLS = ['get', 'wait'] as const;
// Spans are timed to the millisecond, and several steps can share one.
const ORDER: readonly string[] = [...JOB_STEPS, 'lost', ...JOB_ACTIONS];

const jobLineSchema = object({
  at: time.describe('When it happened. For a call, when it ended.'),
  spanId: text,
  event: z.enum([...JOB_ACTIONS, ...JOB_STEPS, 'lost']),
  state: z.enum(JOB_STATES).nullable(),
  ...each(maybeText, 'traceId', 'instance', 'tool', 'client'),
  callOutcome: outcome.nullable(),
  callMs: maybeNumber,
  ...progress,
});
export type JobLine = z.infer<typeof jobLineSchema>;

export const jobDetailSchema = named(
  'Job',
  jobSchema.extend({
    now: time,
    timeline: jobLineSchema.array().describe('Oldest first: the newest 200 polls, and as many other lines.'),
  }),
);
export type JobDetail = z.infer<typeof jobDetailSchema>;

/** A task's end can be reported several times, and each time only when it was noticed. */
function withOneEnd(lines: JobEventRow[], { observer, endedAt }: JobRow): JobEventRow[] {
  if (!observer || endedAt === null) return lines;
  const end = lines.findLast(({ event }) => event === 'ended');
  const others = lines.filter(({ event }) => event !== 'ended');
  return end ? [...others, { ...end, at: endedAt }] : others;
}

export async function describeJob(db: Db, server: ServerRow, given: string, now: number): Promise<JobDetail> {
  const id = hexId(given.trim().toLowerCase(), 32);
  const rows = id
    ? await db
        .select()
        .from(jobs)
        .where(and(eq(jobs.serverId, server.id), eq(jobs.id, id)))
    : [];
  const [view] = await viewsOf(db, rows, [server], await readWorkingInstances(db, [server.id]), now);
  // The id is not quoted, since it may be a handle that someone pasted.
  if (!view) throw new RequestError(404, `"${server.name}" has no job with this id, or it has expired`);

  // Only the closest observer's lines are shown, but a farther one may be alone in having seen the end.
  const { observer } = rows[0]!;
  const isShown = observer
    ? and(or(eq(jobEvents.observer, observer), eq(jobEvents.event, 'ended')), ne(jobEvents.event, 'checked'))
    : isNull(jobEvents.observer);
  const parts = await Promise.all(
    [inArray, notInArray].map((among) =>
      db
        .select()
        .from(jobEvents)
        .where(
          and(
            eq(jobEvents.serverId, server.id),
            eq(jobEvents.jobId, view.id),
            isShown,
            among(jobEvents.event, [...POLLS]),
          ),
        )
        .orderBy(desc(jobEvents.at))
        .limit(MAX_LINES),
    ),
  );
  const timeline = withOneEnd(parts.flat(), rows[0]!)
    .toSorted((a, b) => a.at - b.at || ORDER.indexOf(a.event) - ORDER.indexOf(b.event))
    .map(({ serverId: _server, jobId: _job, observer: _observer, at, ...line }) => ({
      ...line,
      at: iso(at),
    }));
  return { ...view, now: iso(now), timeline };
}
