/** Rollups leave the database packed many to a field, since a field costs more to decode than all of its figures. */
import { Encoded } from '../../model/histogram';

const NUMBER_BYTES = 8;
const LENGTH_BYTES = 4;
const NONE = new Encoded(new Uint8Array());

/** The SQL that packs one rollup, given the SQL of its numbers and of its histograms. */
export const packed = (numbers: readonly string[], histograms: readonly string[]): string =>
  [
    ...numbers.map((number) => `float8send(${number})`),
    ...histograms.map((histogram) => `(int4send(length(${histogram})) || ${histogram})`),
  ].join(' || ');

/** Reads packed rollups that were joined end to end and sent in hex. Histograms are not copied. */
export function unpack<Figure extends string, Bins extends string>(
  hex: string,
  numbers: readonly Figure[],
  histograms: readonly Bins[],
): (Record<Figure, number> & Record<Bins, Encoded>)[] {
  const bytes = Buffer.from(hex, 'hex');
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const rollups: Record<string, number | Encoded>[] = [];
  for (let offset = 0; offset < bytes.length;) {
    const rollup: (typeof rollups)[number] = {};
    for (const key of numbers) {
      rollup[key] = view.getFloat64(offset);
      offset += NUMBER_BYTES;
    }
    for (const key of histograms) {
      const from = offset + LENGTH_BYTES;
      offset = from + view.getInt32(offset);
      rollup[key] = offset === from ? NONE : new Encoded(bytes, from, offset);
    }
    rollups.push(rollup);
  }
  return rollups as (Record<Figure, number> & Record<Bins, Encoded>)[];
}
