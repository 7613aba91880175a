/** Which of the limits that a tool runs under its advice is about, and where that one is set. */
import { DAY } from '../model/time';
import type { series } from '../store/db/schema';
import type { DeclaredLimit, Guard } from '../store/db/tuning-schema';

export interface InForce {
  limitMs: number | null;
  /** Those of the instances, shortest first. */
  limitsMs: number[];
  bounds: { minMs: number; maxMs: number } | null;
  /** Whatever could keep a deadline for it. The first keeps `limitMs`. */
  guards: Guard[];
  /** The longest that the server's other guards let a call run. */
  otherMs?: number;
  /** A client guard whose limit follows the advice, in front of a server that has a guard of its own. */
  follower?: { limitMs: number | null; maxMs: number };
}

const limitOf = ({ limitMs }: DeclaredLimit): number => limitMs ?? Number.MAX_VALUE;
const boundsOf = ({ minMs, maxMs }: DeclaredLimit): InForce['bounds'] =>
  minMs === null || maxMs === null ? null : { minMs, maxMs };

/** `declared` is newest first. Without any, the series' own row has what its newest call declared. */
export function inForceOf(
  { limitMs, declaredAt }: Pick<typeof series.$inferSelect, 'limitMs' | 'declaredAt'>,
  declared: readonly DeclaredLimit[] = [],
): InForce {
  const [ofServer, ofCallers] = [false, true].map((isCaller) => {
    const own = declared.filter(({ guard }) => (guard === 'client') === isCaller);
    // One side can stop reporting while the other goes on.
    return own[0] && own[0].lastAt > declared[0]!.lastAt - DAY ? own : [];
  }) as [DeclaredLimit[], DeclaredLimit[]];
  // The shortest limit cuts the most. Of two that are alike, the one in the server's own code is the easier to change.
  const byLimit = ofServer.toSorted(
    (a, b) => limitOf(a) - limitOf(b) || Number(b.guard === 'shim') - Number(a.guard === 'shim'),
  );
  const auto = ofCallers.find(boundsOf);
  // An impatient caller is not the tool's limit, and gets a remark of its own.
  const main = byLimit[0] ?? auto ?? ofCallers.toSorted((a, b) => limitOf(b) - limitOf(a))[0];
  const isOnlySeries = byLimit.length === 0 && declaredAt !== null && declaredAt > (main?.lastAt ?? 0) - DAY;
  if (!main || isOnlySeries)
    return {
      limitMs,
      limitsMs: limitMs === null ? [] : [limitMs],
      bounds: null,
      guards: isOnlySeries ? ['shim'] : [],
    };
  const alike = main.guard === 'client' ? [main] : byLimit.filter(({ guard }) => guard === main.guard);
  const others = byLimit.filter(({ guard }) => guard !== main.guard);
  return {
    limitMs: main.limitMs,
    limitsMs: alike.flatMap((row) => row.limitMs ?? []),
    bounds: boundsOf(main),
    guards: [...new Set([...byLimit, ...ofCallers].map(({ guard }) => guard))],
    otherMs: Math.min(...others.map(({ maxMs, limitMs: ms }) => maxMs ?? ms ?? Infinity)),
    follower: auto && auto !== main ? { limitMs: auto.limitMs, maxMs: auto.maxMs! } : undefined,
  };
}
