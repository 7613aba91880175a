/** When a disk will be full, given that each table grows only until its oldest rows begin to expire. */

export interface GrowingTable {
  bytes: number;
  bytesPerMs: number;
  /** For how long it holds a row at most. */
  holdsMs: number;
}

export interface Forecast {
  /** How much the tables will still grow. */
  growthBytes: number;
  /** Null if the growth fits. */
  fullInMs: number | null;
}

export function forecast(tables: readonly GrowingTable[], freeBytes = Infinity): Forecast {
  const growing = tables
    .filter(({ bytes, bytesPerMs, holdsMs }) => bytesPerMs * holdsMs > bytes)
    .map(({ bytes, bytesPerMs, holdsMs }) => ({ bytesPerMs, forMs: holdsMs - bytes / bytesPerMs }))
    .toSorted((a, b) => a.forMs - b.forMs);
  const grownBy = (ms: number): number =>
    growing.reduce((sum, { bytesPerMs, forMs }) => sum + bytesPerMs * Math.min(ms, forMs), 0);
  const growthBytes = grownBy(Infinity);
  // The disk fills before this table has stopped growing, and after those before it have.
  const at = growing.findIndex(({ forMs }) => grownBy(forMs) > freeBytes);
  if (at < 0) return { growthBytes, fullInMs: null };
  const since = growing[at - 1]?.forMs ?? 0;
  const rate = growing.slice(at).reduce((sum, { bytesPerMs }) => sum + bytesPerMs, 0);
  return { growthBytes, fullInMs: since + (freeBytes - grownBy(since)) / rate };
}
