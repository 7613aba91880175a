import { MINUTE } from '../../model/time';

const WINDOW_MS = 5 * MINUTE;
/** The second bounds a guesser with many addresses, and the first keeps one guesser from locking everyone out. */
const MOST = { anAddress: 5, inAll: 100 };

/** The wrong passwords of the last five minutes. */
export class Guesses {
  #wrong: { address: string; at: number }[] = [];

  /** How long until this address may try, or 0. */
  waitMs(address: string, now: number): number {
    this.#wrong = this.#wrong.filter(({ at }) => at > now - WINDOW_MS);
    const own = this.#wrong.filter((guess) => guess.address === address);
    const blocking = own.at(-MOST.anAddress) ?? this.#wrong.at(-MOST.inAll);
    return blocking ? blocking.at + WINDOW_MS - now : 0;
  }

  noteWrong(address: string, now: number): void {
    this.#wrong.push({ address, at: now });
  }
}
