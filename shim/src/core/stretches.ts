export type Stretch = { from: number; to: number };

/** Stretches of time that do not overlap, in order. */
export class Stretches {
  readonly #all: Stretch[] = [];

  constructor(private readonly max = Infinity) {}

  get last(): Stretch | undefined {
    return this.#all.at(-1);
  }

  /** Adds a stretch that ends no earlier than the others, and merges it with those that it reaches. */
  add(from: number, to: number): void {
    while (this.last && this.last.to >= from) from = Math.min(from, this.#all.pop()!.from);
    if (this.#all.push({ from, to }) > this.max) this.#all.shift();
  }

  /** How much of the time between two moments they cover. `measure` can count less than the whole of each part. */
  within(from: number, to: number, measure = (start: number, end: number): number => end - start): number {
    let total = 0;
    for (let at = this.#all.length - 1; at >= 0 && this.#all[at]!.to > from; at--) {
      const [start, end] = [Math.max(from, this.#all[at]!.from), Math.min(to, this.#all[at]!.to)];
      if (end > start) total += measure(start, end);
    }
    return total;
  }
}
