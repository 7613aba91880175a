import { SECOND } from '../../model/time';

// A shorter pause between two looks is ordinary load.
const STALL_MS = SECOND;

/** Adds up the time for which this process did not run, as on a laptop that slept. Call `read` several times a second. */
export class StallMeter {
  #lastAt: number;
  #stalledMs = 0;

  constructor(private readonly now: () => number) {
    this.#lastAt = now();
  }

  read(): number {
    const pause = this.now() - this.#lastAt;
    this.#lastAt += pause;
    if (pause > STALL_MS) this.#stalledMs += pause;
    return this.#stalledMs;
  }

  /** Returns the work's result, unless the process stood still for so much of it that the result is Tailwatch's own doing. */
  async unlessStalled<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    const [before, began] = [this.read(), this.now()];
    const result = await work();
    return this.read() - before > (this.now() - began) / 4 ? undefined : result;
  }
}
