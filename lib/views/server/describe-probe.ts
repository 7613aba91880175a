import { z } from 'zod';
import { probeSettingSchema, viewOfProbe } from '../../alerts/servers/probe-setting';
import { readProbeOf } from '../../alerts/servers/stored';
import type { AlertConfig } from '../../alerts/settings/setup';
import { groupBy } from '../../model/collections';
import { frame, frameOf } from '../../model/frame';
import {
  each,
  maybeNumber,
  maybeText,
  maybeTime,
  named,
  number,
  object,
  text,
  time,
} from '../../model/shapes';
import { share } from '../../model/stats';
import { floorTo, iso, isoOrNull, type Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { PROBE_FAILURES } from '../../store/db/probe-schema';
import { type ProbeState, probeStateOf } from '../../store/probes/probe-state';
import { addRollups, type ProbeRollup, readProbeRollups, readProbeRows } from '../../store/probes/results';
import { stepFor, stepsIn, widen } from '../../store/rollups/grains';
import type { ServerRow } from '../../store/servers/find-server';
import { CHART_POINTS } from './chart-server';

export const probeFailureSchema = object({ kind: z.enum(PROBE_FAILURES), reason: text });

const countsSchema = object({
  ...each(number, 'passed', 'failed'),
  uptime: maybeNumber.describe('The share that passed. It is null in a gap.'),
  ...each(maybeNumber.describe('Of those that passed.'), 'meanMs', 'maxMs'),
  reason: maybeText.describe('Why the last one that failed did.'),
});

const probeSchema = probeSettingSchema.extend({
  source: z.enum(['browser', 'file']),
  state: z
    .enum(['passing', 'failing', 'waiting', 'paused'])
    .describe('By the newest result. It is `waiting` with no recent one, and `paused` on a retired server.'),
  failures: number.describe('How many have failed in a row.'),
  lastAt: maybeTime,
  lastMs: maybeNumber,
  lastFailure: probeFailureSchema.extend({ at: time }).nullable(),
});
export type Probe = z.infer<typeof probeSchema>;

export const probeReportSchema = named(
  'Probes',
  object({
    ...frame,
    probe: probeSchema.nullable().describe('Its settings, without their secrets, and how it stands now.'),
    ...countsSchema.shape,
    stepMs: number,
    points: countsSchema.extend({ at: time }).array(),
  }),
);
export type ProbeReport = z.infer<typeof probeReportSchema>;

function countsOf(rollups: readonly ProbeRollup[] = []): z.infer<typeof countsSchema> {
  const sum = rollups.length > 0 ? rollups.reduce(addRollups) : undefined;
  const { passed = 0, failed = 0, latencySumMs = 0, latencyMaxMs = 0, reason = null } = sum ?? {};
  return {
    passed,
    failed,
    uptime: share(passed, passed + failed),
    meanMs: passed > 0 ? latencySumMs / passed : null,
    maxMs: passed > 0 ? latencyMaxMs : null,
    reason,
  };
}

const stateOf = (state: ProbeState | undefined): Probe['state'] =>
  !state?.isFresh ? 'waiting' : state.failure ? 'failing' : 'passing';

/** A server's probe, and its results in the same steps as the server's other charts. */
export async function describeProbe(
  db: Db,
  config: AlertConfig,
  server: ServerRow,
  asked: Range,
  now: number,
): Promise<ProbeReport> {
  const range = widen(asked, now);
  const step = stepFor(range, CHART_POINTS, now);
  const [rows, rollups] = await Promise.all([
    readProbeRows(db, [server.id]),
    readProbeRollups(db, server.id, range, step),
  ]);
  const row = rows.get(server.id);
  const own = row && (await readProbeOf(db, config, server.id));
  const byStep = groupBy(rollups, ({ bucket }) => floorTo(bucket, step));
  return {
    ...frameOf(range, now),
    probe: own
      ? {
          ...viewOfProbe(own.probe),
          source: own.source,
          state: own.retired ? 'paused' : stateOf(probeStateOf(row, now)),
          failures: row.failures,
          lastAt: isoOrNull(row.lastAt),
          lastMs: row.lastMs,
          lastFailure: row.lastFailure && { ...row.lastFailure, at: iso(row.lastFailure.at) },
        }
      : null,
    ...countsOf(rollups),
    stepMs: step,
    points: stepsIn(range, step).map((at) => ({ at: iso(at), ...countsOf(byStep.get(at)) })),
  };
}
