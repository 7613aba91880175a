/** Finds which span rows describe the same call. The order in which they arrived plays no part. */
import { getOrAdd } from '../../model/collections';
import type { SpanRow, StoredSpan } from '../db/span-schema';

export const rowKey = (traceId: string, spanId: string, role: SpanRow['role']): string =>
  `${traceId}${spanId}${role}`;

export const keyOf = (row: StoredSpan): string => rowKey(row.traceId, row.spanId, row.role);

/** Any other row only adds to the request whose id it has. */
export const isRequest = ({ role }: StoredSpan): boolean => role !== 'follow_up' && role !== 'duplicate';

/** Whether a row can have a child that describes the same call. */
export const canContinue = ({ role, layer, toolCall }: StoredSpan): boolean =>
  toolCall && role !== 'follow_up' && (role === 'client' || layer !== 'shim');

/** Any other child of a server's span is a new call, which its handler made. */
const continues = (parent: SpanRow, child: SpanRow): boolean =>
  canContinue(parent) &&
  child.toolCall &&
  (parent.role === 'client' ||
    parent.layer === 'proxy' ||
    (child.role === 'server' &&
      (child.layer === 'inner' || (child.layer === 'shim' && child.serverId === parent.serverId))));

const DEPTHS: Record<SpanRow['layer'], number> = { proxy: 1, plain: 2, shim: 3, inner: 4 };

/** How far from the caller a row's producer stands. */
const depthOf = ({ role, layer }: SpanRow): number => (role === 'client' ? 0 : DEPTHS[layer]);

const lastFirst = (a: SpanRow, b: SpanRow): number => b.endedAt - a.endedAt || (a.spanId < b.spanId ? 1 : -1);

/**
 * The children that go on with a row's call, outermost first. A gateway can try several times under one span, and its
 * caller saw only the last attempt end. One that passes the caller's `traceparent` on stands beside its server.
 */
function successorsOf(parent: SpanRow, children: SpanRow[]): SpanRow[] {
  if (children.length === 1) return children;
  if (parent.role !== 'client') return children.toSorted(lastFirst).slice(0, 1);
  return children
    .toSorted((a, b) => depthOf(a) - depthOf(b) || lastFirst(a, b))
    .filter((row, at, all) => at === 0 || depthOf(row) > depthOf(all[at - 1]!));
}

/** The rows of each call, from the caller inwards. */
export function chainsOf(rows: ReadonlyMap<string, SpanRow>): SpanRow[][] {
  const find = (traceId: string, spanId: string, role: SpanRow['role']): SpanRow | undefined =>
    rows.get(rowKey(traceId, spanId, role));
  const counts = (row: SpanRow): boolean =>
    isRequest(row) &&
    !(row.role === 'lost' && find(row.traceId, row.spanId, 'server')) &&
    !(row.role === 'server' && find(row.traceId, row.spanId, 'duplicate'));
  const requests = [...rows.values()].filter(counts);

  const children = new Map<SpanRow, SpanRow[]>();
  for (const row of requests) {
    const { traceId, parentId } = row;
    const parent =
      parentId &&
      (find(traceId, parentId, 'client') ??
        find(traceId, parentId, 'server') ??
        find(traceId, parentId, 'lost'));
    if (parent && parent !== row && continues(parent, row) && counts(parent))
      getOrAdd(children, parent, () => []).push(row);
  }
  const next = new Map(Array.from(children, ([parent, own]) => [parent, successorsOf(parent, own)]));

  const inner = new Set([...next.values()].flat());
  return requests
    .filter((row) => !inner.has(row))
    .map((head) => {
      const chain: SpanRow[] = [];
      for (const due = [head]; due.length > 0;) {
        const row = due.shift()!;
        chain.push(row);
        due.unshift(...(next.get(row) ?? []));
      }
      return chain;
    });
}
