import { performance } from 'node:perf_hooks';
import { outsideRequests } from '../process-wide.js';
import { Stretches } from './stretches.js';

const TICK_MS = 500;
// A machine that is only busy can wake a process late too, but not by this much.
const MIN_FREEZE_MS = 2_000;
const MAX_REMEMBERED = 100;

/** How long the event loop has waited for events. A runtime that does not say never seems frozen. */
const loopIdleMs = (): number => performance.nodeTiming?.idleTime ?? 0;

/**
 * Notices when the whole process stood still, as on a sleeping laptop or in a paused container: its event loop then
 * waits for events long after a timer was due. Code that blocks the loop is never mistaken for that, even if it uses
 * no CPU, as `execSync` does not.
 */
export class FreezeWatch {
  readonly #freezes = new Stretches(MAX_REMEMBERED);
  #watchers = 0;
  #timer?: NodeJS.Timeout;
  #lookedAt = 0;
  #idleMs = 0;

  constructor(
    private readonly now: () => number,
    private readonly idleMs = loopIdleMs,
  ) {}

  /** The timer runs only from a `watch` to its `unwatch`, so an idle process is left alone. */
  watch(now: number): void {
    this.#watchers++;
    if (this.#timer) this.upTo(now);
    else this.#look(now);
  }

  unwatch(): void {
    this.#watchers--;
  }

  /** The freezes so far. After one, other timers and messages can come before this watch's own timer. */
  upTo(now: number): Stretches {
    if (this.#timer && now - this.#lookedAt >= MIN_FREEZE_MS) this.#look(now);
    return this.#freezes;
  }

  #look(now: number): void {
    const idleMs = this.idleMs();
    // The freeze began at some time since the last look, and the call gets the benefit of the doubt.
    const stillMs = Math.min(idleMs - this.#idleMs, now - this.#lookedAt);
    if (this.#timer && stillMs >= MIN_FREEZE_MS) this.#freezes.add(now - stillMs, now);
    [this.#lookedAt, this.#idleMs] = [now, idleMs];
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#watchers > 0)
      outsideRequests(() => (this.#timer = setTimeout(() => this.#look(this.now()), TICK_MS).unref()));
  }
}
