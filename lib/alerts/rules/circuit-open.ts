import { and, eq, gte } from 'drizzle-orm';
import { REFUSED_BY_SERVER, WHOLE_SERVER } from '../../../protocol/conventions';
import { MINUTE } from '../../model/time';
import type { Db } from '../../store/db/database';
import { circuitChanges } from '../../store/db/instance-schema';
import { circuitName, describeCircuits } from '../../store/live/circuit-words';
import { isRefusing, type ToolCircuits } from '../../store/live/circuits';
import type { ServerRow } from '../../store/servers/find-server';
import { openedByHand } from '../detect/by-hand';
import { healthyIfAnswering } from '../detect/condition';
import { onsetOf } from '../detect/edges';
import { FRESH_MS, type LiveEvidence, NO_LIVE_STATE } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { tunable, type Tuning } from '../detect/tuning';

// A circuit that has not changed for this long, not even to probe, belongs to a process that has gone.
const ABANDONED_MS = 10 * MINUTE;
const TROUBLED_SHARE = 0.05;

async function readPastCircuits(
  db: Db,
  server: ServerRow,
  from: number,
): Promise<(now: number) => LiveEvidence> {
  const changes = await db
    .select()
    .from(circuitChanges)
    .where(and(eq(circuitChanges.serverId, server.id), gte(circuitChanges.at, from)))
    .orderBy(circuitChanges.at);
  let next = 0;
  const last = new Map<string, (typeof changes)[number]>();
  return (now) => {
    const opened = [];
    for (; (changes[next]?.at ?? Infinity) <= now; next++) {
      const change = changes[next]!;
      last.set(`${change.instance}\n${change.tool}`, change);
      if (change.state === 'open') opened.push(change);
    }
    const open = [
      ...opened,
      ...[...last.values()].filter(({ state, at }) => state !== 'closed' && at > now - ABANDONED_MS),
    ];
    const circuits = open.map(({ caller, tool, cause }): ToolCircuits => {
      const { size } = new Set(open.filter((other) => other.tool === tool).map((other) => other.instance));
      return { caller, tool, cause, state: 'open', instances: size, ofInstances: size, nextProbeAt: null };
    });
    return { ...NO_LIVE_STATE, circuits, liveInstances: 1, reporting: true };
  };
}

export const circuitOpen: Rule<Tuning> = {
  name: 'circuit_open',
  label: 'Circuit open',
  description: 'A circuit is open on any instance.',
  rank: 30,
  status: 'circuit_open',
  settings: tunable({ severity: 'critical', minCount: 1, minRate: 0 }),
  looksAt: { server: ({ live }) => live.circuits.some(isRefusing), series: () => false, baselines: null },
  read({ evidence: { live, scopes, notBefore }, now }, { minCount, minRate }, last) {
    if (!live) return 'unknown';
    const { circuits, reporting } = live;
    // A guard of version 0.1.0 takes an override's refusals for failures, and opens its own circuit.
    const isEcho = ({ caller, cause }: ToolCircuits): boolean =>
      caller !== null && !!cause?.endsWith(REFUSED_BY_SERVER) && openedByHand(live, now).length > 0;
    const open = circuits.find(
      (one) =>
        isRefusing(one) && !isEcho(one) && one.instances >= Math.max(minCount, minRate * one.ofInstances),
    );
    if (!open) {
      const allKnown =
        (reporting || circuits.length > 0) && circuits.every(({ state }) => state !== 'unknown');
      // A circuit that was closed by hand has passed no probe, and stays closed once the override has ended.
      const closed = live.overrides?.find(
        ({ circuit, tool }) => circuit === 'closed' && (tool ?? last?.tool) === last?.tool,
      );
      if (closed)
        return healthyIfAnswering(
          scopes.find(({ name }) => name === last?.tool),
          last,
        );
      return allKnown ? 'healthy' : healthyIfAnswering(scopes[0], last);
    }
    // The failures that opened the circuit are part of the incident.
    const recent = (scopes[0]?.slices ?? []).filter(
      ({ from }) => from >= Math.max(notBefore, now - FRESH_MS),
    );
    return {
      tool: open.tool === WHOLE_SERVER ? null : open.tool,
      summary: `${circuitName(open)} is ${describeCircuits(open)}${open.cause ? `: ${open.cause}` : ''}`,
      count: open.instances,
      of: open.ofInstances,
      since: onsetOf(recent, ({ bad, errors, calls }) => bad + errors - TROUBLED_SHARE * calls) ?? now,
    };
  },
  replay: { series: () => false, readLive: readPastCircuits },
  // Errors can open a circuit too.
  symptom: { shows: ['unanswered', 'errors'] },
  distortsCalls: true,
};
