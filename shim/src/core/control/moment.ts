/** A moment on both of the machine's clocks. One stands still while the machine sleeps, and the other can be set back. */
export interface Moment {
  monotonic: number;
  wall: number;
}

export const thisMoment = (): Moment => ({ monotonic: performance.now(), wall: Date.now() });

/** By whichever clock has gone further. */
export const msBetween = (from: Moment, to: Moment): number =>
  Math.max(to.monotonic - from.monotonic, to.wall - from.wall);
