import { MINUTE } from '../../model/time';

const WINDOW_MS = 5 * MINUTE;
/** The total stops a guesser with many addresses. The lower limit keeps one address from locking everyone out. */
const MAX = { perAddress: 5, total: 100 };

/** Slows down password guessing, by counting the failures of the last five minutes. */
export class SignInThrottle {
  #failures: { address: string; at: number }[] = [];

  /** How long until this address may try, or 0. */
  waitMs(address: string, now: number): number {
    this.#failures = this.#failures.filter(({ at }) => at > now - WINDOW_MS);
    const own = this.#failures.filter((failure) => failure.address === address);
    const blocking = own.at(-MAX.perAddress) ?? this.#failures.at(-MAX.total);
    return blocking ? blocking.at + WINDOW_MS - now : 0;
  }

  recordFailure(address: string, now: number): void {
    this.#failures.push({ address, at: now });
  }
}
