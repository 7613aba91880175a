/**
 * Counts of durations by bin. A bin is a number of three significant digits, in steps of 1 from 100, 2 from
 * 200 and 5 from 500. So every value is within 0.5% of its bin, and round limits such as 2 s come out exactly.
 */
export type Histogram = Map<number, number>;

/** Counts to be added up: a histogram, or an encoding, in which a bin can come more than once. */
export interface Bins {
  forEach(visit: (count: number, bin: number) => unknown): void;
}

const BINS_PER_DECADE = 350;
const SMALLEST_EXPONENT = -3;
/** The bit of an encoded bin that makes its count negative. */
const TAKEN_OUT = 0x8000;
// Scratch space, since an array adds up several times faster than a map. Each user must leave it zeroed.
const COUNTS = new Float64Array(TAKEN_OUT);
const POWERS = Array.from({ length: 24 }, (_, at) => 10 ** (at + SMALLEST_EXPONENT - 2));

export function binOf(ms: number): number {
  const value = Math.max(ms, 10 ** SMALLEST_EXPONENT);
  const exponent = Math.floor(Math.log10(value));
  const digits = value / POWERS[exponent - SMALLEST_EXPONENT]!;
  const step =
    digits < 200 ? digits - 100 : digits < 500 ? 100 + (digits - 200) / 2 : 250 + (digits - 500) / 5;
  return (exponent - SMALLEST_EXPONENT) * BINS_PER_DECADE + Math.round(step);
}

export function valueOf(bin: number): number {
  const step = bin % BINS_PER_DECADE;
  const digits = step < 100 ? 100 + step : step < 250 ? 200 + (step - 100) * 2 : 500 + (step - 250) * 5;
  const exponent = Math.floor(bin / BINS_PER_DECADE) + SMALLEST_EXPONENT - 2;
  return exponent < 0 ? digits / 10 ** -exponent : digits * 10 ** exponent;
}

/** The shortest duration that falls into a bin. A filter from here on takes exactly this bin and those above it. */
export const lowestIn = (bin: number): number =>
  bin === 0 ? 0 : Number(((valueOf(bin - 1) + valueOf(bin)) / 2).toPrecision(6));

export function add(histogram: Histogram, bin: number, count: number): void {
  const sum = (histogram.get(bin) ?? 0) + count;
  if (sum === 0) histogram.delete(bin);
  else histogram.set(bin, sum);
}

/** Adds to `target`, and returns it. */
export function merge(target: Histogram, source: Bins): Histogram {
  source.forEach((count, bin) => add(target, bin, count));
  return target;
}

export function size(histogram: Bins): number {
  let total = 0;
  histogram.forEach((count) => (total += count));
  return total;
}

/** Reads several histograms as one, without the cost of adding them up. */
export const joined = (all: readonly Bins[]): Bins => ({
  forEach(visit): void {
    for (const bins of all) bins.forEach(visit);
  },
});

/** Returns the bins in ascending order. */
export function binsOf(histogram: Histogram): Uint16Array {
  const bins = new Uint16Array(histogram.size);
  let [at, isSorted] = [0, true];
  for (const bin of histogram.keys()) {
    isSorted &&= at === 0 || bins[at - 1]! < bin;
    bins[at++] = bin;
  }
  return isSorted ? bins : bins.toSorted();
}

/** Durations and their counts, shortest first. */
export function entries(histogram: Histogram): [ms: number, count: number][] {
  const pairs: [number, number][] = [];
  for (const bin of binsOf(histogram)) pairs.push([valueOf(bin), histogram.get(bin)!]);
  return pairs;
}

/** Adds the counts to `COUNTS`, and returns the first and the last bin that were touched. */
function addUp(all: readonly Bins[]): [first: number, last: number] {
  let [first, last] = [TAKEN_OUT, -1];
  for (const bins of all) {
    bins.forEach((count, bin) => {
      COUNTS[bin]! += count;
      if (bin < first) first = bin;
      if (bin > last) last = bin;
    });
  }
  return [first, last];
}

/** Finds the bins of the calls at these ranks in all the histograms together. The shortest call has rank 1. */
export function binsAt(ranks: readonly number[], ...histograms: Bins[]): (number | undefined)[] {
  const [first, last] = addUp(histograms);
  const bins = ranks.map((rank) => {
    for (let bin = first, seen = 0; bin <= last; bin++)
      if ((seen += COUNTS[bin]!) >= rank && seen > 0) return bin;
    return undefined;
  });
  COUNTS.fill(0, first, last + 1);
  return bins;
}

// Scratch space, with room for every bin and the longest varint of its count.
const WRITTEN = new Uint8Array(TAKEN_OUT * (2 + 8));

function write(from: number, bin: number, count: number): number {
  let at = from;
  WRITTEN[at++] = (count < 0 ? bin | TAKEN_OUT : bin) >> 8;
  WRITTEN[at++] = bin & 0xff;
  let rest = Math.abs(count);
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) WRITTEN[at++] = 0x80 | (rest % 0x80);
  WRITTEN[at++] = rest;
  return at;
}

/**
 * Pairs of a two-byte bin and a varint count. Two encodings joined end to end are an encoding of their sum,
 * so Postgres merges histograms with `||` and `string_agg`.
 */
export function encode(histogram: Histogram): Uint8Array {
  let length = 0;
  histogram.forEach((count, bin) => (length = write(length, bin, count)));
  return WRITTEN.slice(0, length);
}

/** Reads an encoded histogram in place, in a fraction of the memory of a decoded one. */
export class Encoded implements Bins {
  constructor(
    private readonly bytes: Uint8Array,
    private readonly from = 0,
    private readonly to = bytes.length,
  ) {}

  get isEmpty(): boolean {
    return this.from === this.to;
  }

  forEach(visit: (count: number, bin: number) => unknown): void {
    const { bytes, to } = this;
    for (let at = this.from; at < to;) {
      const code = (bytes[at++]! << 8) | bytes[at++]!;
      let count = 0;
      for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 0x80) {
        byte = bytes[at++] ?? 0;
        count += (byte & 0x7f) * scale;
      }
      visit(code & TAKEN_OUT ? -count : count, code & ~TAKEN_OUT);
    }
  }
}

/** Visits each bin once, shortest first. */
function read(all: readonly Bins[], visit: (bin: number, count: number) => unknown): void {
  const [first, last] = addUp(all);
  for (let bin = first; bin <= last; bin++) {
    if (COUNTS[bin] !== 0) visit(bin, COUNTS[bin]!);
    COUNTS[bin] = 0;
  }
}

/** Adds up any number of histograms, encoded or not. */
export function decode(...all: readonly Bins[]): Histogram {
  const histogram: Histogram = new Map();
  read(all, (bin, count) => histogram.set(bin, count));
  return histogram;
}

/** The shortest encoding of the sum of the histograms. */
export function compact(...all: readonly Bins[]): Uint8Array {
  let length = 0;
  read(all, (bin, count) => (length = write(length, bin, count)));
  return WRITTEN.slice(0, length);
}

/** Uses the nearest-rank method. */
export function quantileOf(histogram: Histogram, share: number): number | null {
  const [bin] = binsAt([Math.ceil(share * size(histogram) - 1e-9)], histogram);
  return bin === undefined ? null : valueOf(bin);
}
