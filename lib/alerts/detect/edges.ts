/** Where a stretch of trouble begins and ends. */
import { floorTo, MINUTE } from '../../model/time';
import { type Count, FRESH_MS, type Slice } from './evidence';

/** The slice at which the running sum of `excess` is highest, if it is ever above zero. */
function peakOf(slices: readonly Slice[], excess: Count): Slice | undefined {
  let peak: Slice | undefined;
  let [total, most] = [0, 0];
  for (const slice of slices) {
    total += excess(slice);
    if (total > most) [most, peak] = [total, slice];
  }
  return peak;
}

/** When trouble that goes on began. `excess` is how many more bad calls a slice has than it may. */
export const onsetOf = (slices: readonly Slice[], excess: Count): number | undefined =>
  peakOf(slices, excess)?.from;

/** When trouble that lasted until about `from` ended. A stretch that counts as healthy may hold its last bad calls. */
export const endOf = (slices: readonly Slice[], from: number, excess: Count): number =>
  peakOf(slices.filter((slice) => slice.from >= from).toReversed(), excess)?.to ?? from;

/** Older slices are a minute wide, so the start of a known start's own minute shows nothing earlier. */
export function earlierStart(known: number | undefined, found: number, now: number): number {
  if (known === undefined) return found;
  const isSameMinute = found === floorTo(known, MINUTE) && found < floorTo(now - FRESH_MS, MINUTE);
  return isSameMinute ? known : Math.min(known, found);
}
