import type { Outcome } from '../../../protocol/conventions.js';
import { type CallEnding, quotes } from './ending.js';
import type { FreezeWatch } from './freezes.js';
import { Stretches } from './stretches.js';

// A failure that comes this soon after a question went unanswered, or after a freeze, is taken to follow from that.
export const AFTERMATH_MS = 1_000;
// No server gives a person less time than this, so an earlier failure during a wait has another cause.
export const MIN_PATIENCE_MS = 5_000;

export const LEFT_BY_CALLER: ReadonlySet<Outcome> = new Set(['client_timeout', 'cancelled', 'disconnected']);

/** One reason for which a call waits on its caller. */
export interface Wait {
  from: number;
  /** The question may be another call's. */
  isGuess: boolean;
  /** The person has accepted a URL, and the server need not say when they have finished there. */
  isVisit?: boolean;
}

/** Why a question got no answer: the server stopped waiting, or the caller refused it in these words. */
export type NoAnswer = 'given_up' | { refusal: string };

/** Divides a call's time into waits for its caller, freezes of the process, and the rest, which is the server's own. */
export class CallClock {
  // Most calls never wait, so these are made at the first wait.
  #open?: Set<Wait>;
  #past?: Stretches;
  #unanswered?: { at: number; why: NoAnswer };

  constructor(
    private readonly startedAt: number,
    private readonly freezes: FreezeWatch,
  ) {}

  get isWaiting(): boolean {
    return !!this.#open?.size;
  }

  get hasWaited(): boolean {
    return !!this.#open;
  }

  beginWait(wait: Wait): void {
    (this.#open ??= new Set()).add(wait);
  }

  endWait(wait: Wait, now: number, noAnswer?: NoAnswer): void {
    if (!this.#open?.delete(wait)) return;
    (this.#past ??= new Stretches()).add(wait.from, now);
    if (noAnswer) this.#unanswered = { at: now, why: noAnswer };
  }

  /** Waits that overlap count once. */
  waitedMs(to: number, from = this.startedAt): number {
    if (!this.#open) return 0;
    const [oldest] = this.#open;
    const openFrom = Math.min(to, Math.max(from, oldest?.from ?? to));
    return (this.#past?.within(from, openFrom) ?? 0) + to - openFrom;
  }

  /** A freeze during a wait counts as part of the wait. */
  frozenMs(to: number, from = this.startedAt): number {
    const freezes = this.freezes.upTo(to);
    return freezes.last
      ? freezes.within(from, to, (start, end) => end - start - this.waitedMs(end, start))
      : 0;
  }

  ownMs(to: number, from = this.startedAt): number {
    return Math.max(0, to - from - this.waitedMs(to, from) - this.frozenMs(to, from));
  }

  /** Takes the way that a call seems to end, and returns another outcome if the server is not to blame for it. */
  excuse(ending: CallEnding, now: number): Outcome | undefined {
    const { outcome } = ending;
    if (LEFT_BY_CALLER.has(outcome)) {
      // A caller's own timer runs on through a wait, and can run out just after the answer.
      const ownMs = this.ownMs(now);
      return this.isWaiting || ownMs < now - this.startedAt - ownMs ? 'cancelled' : undefined;
    }
    if (outcome === 'lost') return undefined;

    // The server has replied, so a question that is still open was not this call's.
    if (this.#open) for (const wait of this.#open) if (wait.isGuess) this.#open.delete(wait);
    if (outcome !== 'error' && outcome !== 'timeout') return undefined;
    // Neither a caller nor a freeze makes an upstream answer with an error.
    if (ending.upstream?.status) return undefined;
    // A server without the shim has a deadline that does not pause.
    if (outcome === 'timeout' && this.isWaiting) return 'cancelled';
    // A server can give up on a question without cancelling it, as Python's SDK does.
    const [oldest] = this.#open ?? [];
    if (oldest && !oldest.isVisit && now - oldest.from >= MIN_PATIENCE_MS) return 'cancelled';
    const why = this.#unanswered && now - this.#unanswered.at < AFTERMATH_MS && this.#unanswered.why;
    if (why === 'given_up') return 'cancelled';
    // A tool may carry on without its answer, as many do without roots, and then fail for a reason of its own.
    if (why && quotes(ending, why.refusal)) return 'caller_error';
    // A handler's own timers all run out as the process wakes.
    return this.frozenMs(now, Math.max(this.startedAt, now - AFTERMATH_MS)) > 0 ? 'cancelled' : undefined;
  }
}
