/** The gauges of timeout advice. A server's lines are written again only once its advice or its labels are new. */
import type { ToolAdvice } from '../../advice/advise-server';
import { readKeptAdvice } from '../../advice/kept-advice';
import type { Db } from '../../store/db/database';
import type { ServerRow } from '../../store/servers/find-server';
import type { Named } from './call-metrics';
import { type Family, linesOf, type Sample, seconds } from './exposition';

const GAUGES: { name: string; help: string; valueOf: (advice: ToolAdvice) => number | null }[] = [
  {
    name: 'advised_timeout_seconds',
    help: 'The timeout that is advised.',
    valueOf: ({ timeoutMs }) => seconds(timeoutMs),
  },
  {
    name: 'limit_seconds',
    help: 'The timeout that is in force.',
    valueOf: ({ limitMs }) => seconds(limitMs),
  },
  {
    name: 'limit_cuts_good_calls',
    help: '1 if over 1% of calls need longer than the limit.',
    valueOf: ({ cutsGoodCalls, verdict }) => (verdict === 'not_visible' ? null : Number(cutsGoodCalls)),
  },
];

const written = new WeakMap<readonly ToolAdvice[], { named: Named; lines: Buffer[] }>();

/** Gives one server's lines of each gauge. */
function linesFor(advice: readonly ToolAdvice[], named: Named): Buffer[] {
  const last = written.get(advice);
  if (last?.named === named) return last.lines;
  const shown = advice.filter(named);
  const lines = GAUGES.map(({ name, valueOf }) =>
    linesOf(
      name,
      shown.map((one): Sample => [
        { server: one.server, environment: one.environment, kind: one.kind, name: one.name },
        valueOf(one),
      ]),
    ),
  );
  written.set(advice, { named, lines });
  return lines;
}

export async function adviceMetrics(
  db: Db,
  servers: readonly ServerRow[],
  namedOf: (serverId: number) => Named,
  now: number,
): Promise<Family[]> {
  const { advice } = await readKeptAdvice(db, servers, now);
  const all = servers.map(({ id }, at) => linesFor(advice[at]!, namedOf(id)));
  return GAUGES.map(({ name, help }, at) => ({
    name,
    type: 'gauge',
    help,
    lines: all.map((own) => own[at]!),
  }));
}
