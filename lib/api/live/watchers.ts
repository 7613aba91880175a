/** Keeps the answers that open pages show current, and tells each page of those that have changed. */
import { getOrAdd } from '../../model/collections';
import { HOLD_MS } from '../../model/live';
import { MINUTE, SECOND } from '../../model/time';
import type { Answer, Question, SharedAnswers } from './shared-answers';
import { type Spender, TimeBudget } from './time-budget';

/** This is how soon another replica's writes are noticed. This one's own ingest is noticed at once. */
const CHECK_MS = 200;
// A page asks again within this time. One that has had its answer draws it first, which a slow device takes long over.
const LINGER_MS = { left: SECOND, answered: 4 * SECOND };
/** An answer can change with the time alone. One that has just changed is looked at again sooner. */
const RENEWED_MS = { changing: SECOND, still: 5 * SECOND };
/** A page is given this long to receive and draw a large answer before it gets the next. */
const BYTES_PER_MS = 1_000;
/** An answer that is this much overdue can no longer be vouched for. */
const OVERDUE_MS = 5 * SECOND;
// Another replica may have given the page an answer that is newer by this much. No answer is kept for as long.
const AHEAD_MS = MINUTE / 2;

/** Tells answers apart, and which of two is the newer. */
export const versionOf = ({ at, digest }: Answer): string => `${at}.${digest}`;

export interface Watch {
  question: Question;
  /** The version that the page has. */
  version: string;
  /** The least time that the page wants between two changes. */
  everyMs: number;
}

/** Nothing, an answer that has changed, or `ask` where the page must ask for itself and so learn what is wrong. */
export type News = undefined | Answer | 'ask';

interface Feed extends Spender {
  question: Question;
  everyMs: number;
  watchedUntil: number;
  /** It is not worked out again before `restUntil`, and is by `renewAt`. */
  restUntil: number;
  renewAt: number;
  isRenewing: boolean;
  /** It has not been renewed yet. */
  isNew: boolean;
  stop: AbortController;
  listeners: Set<() => void>;
}

export class Watchers {
  readonly #feeds = new Map<string, Feed>();
  readonly #budget: TimeBudget;
  #timer?: NodeJS.Timeout;
  #isChecking = false;
  #isPoked = false;
  #isClosed = false;

  constructor(
    private readonly answers: SharedAnswers,
    /** Gives nothing if the database cannot be reached. */
    private readonly readMark: () => Promise<string | undefined>,
    private readonly now: () => number,
  ) {
    this.#budget = new TimeBudget(now);
  }

  /** Says that the database has changed. */
  poke(): void {
    this.#isPoked = true;
    void this.#check();
  }

  close(): void {
    this.#isClosed = true;
    for (const { listeners } of this.#feeds.values()) for (const listener of listeners) listener();
  }

  /** Waits until there is news of any of the answers, and gives that of each. */
  async wait(watches: readonly Watch[], signal: AbortSignal): Promise<News[]> {
    const feeds = watches.map((watch) => this.#feedOf(watch));
    const askedAt = this.now();
    const news = (): News[] => watches.map((watch, at) => this.#newsOf(watch, feeds[at]!, askedAt));
    await new Promise<void>((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', end);
        for (const feed of feeds) {
          feed.listeners.delete(look);
          feed.watchedUntil = this.now() + LINGER_MS[signal.aborted ? 'left' : 'answered'];
        }
        resolve();
      };
      const look = (): void => {
        // A new feed gets its chance first. It would end with a page that is slow to ask again, and so never be renewed.
        const isCatchingUp = feeds.some((feed) => feed.isNew && this.#isOverdue(feed));
        if (this.#isClosed || signal.aborted || (!isCatchingUp && news().some(Boolean))) end();
      };
      const timer = setTimeout(end, HOLD_MS);
      signal.addEventListener('abort', end);
      for (const feed of feeds) feed.listeners.add(look);
      look();
      if (!this.#timer) void this.#check();
    });
    return news();
  }

  #feedOf({ question, everyMs }: Watch): Feed {
    const now = this.now();
    const latest = this.answers.latest(question.key);
    const feed = getOrAdd(this.#feeds, question.key, () => ({
      question,
      everyMs,
      costMs: 0,
      watchedUntil: now,
      restUntil: now,
      renewAt: latest ? latest.at + latest.tookMs + RENEWED_MS.changing : -Infinity,
      isRenewing: false,
      isNew: true,
      stop: new AbortController(),
      listeners: new Set<() => void>(),
    }));
    feed.everyMs = Math.min(feed.everyMs, everyMs);
    return feed;
  }

  #isOverdue({ renewAt }: Feed): boolean {
    return this.now() > renewAt + OVERDUE_MS;
  }

  #newsOf({ question, version }: Watch, feed: Feed, askedAt: number): News {
    if (this.#isOverdue(feed)) return 'ask';
    const answer = this.answers.latest(question.key);
    const [at, digest] = version.split('.');
    if (!answer || answer.digest === digest) return undefined;
    const aheadMs = Number(at) - answer.at;
    // One that was begun after the page asked is newer than the page's, whatever another replica's clock says.
    if (answer.at < askedAt && aheadMs > 0 && aheadMs < AHEAD_MS) return undefined;
    return answer.status === 200 ? answer : 'ask';
  }

  async #check(): Promise<void> {
    if (this.#isChecking) return;
    clearTimeout(this.#timer);
    for (const [key, { listeners, watchedUntil, stop }] of this.#feeds) {
      if (listeners.size > 0 || this.now() < watchedUntil) continue;
      stop.abort();
      this.#feeds.delete(key);
    }
    const rested = [...this.#feeds.values()].filter(
      (feed) => !feed.isRenewing && feed.restUntil <= this.now(),
    );
    this.#isPoked = false;
    if (rested.length > 0 && !this.#isClosed) {
      this.#isChecking = true;
      const mark = await this.readMark();
      this.#isChecking = false;
      for (const feed of rested) this.#renewIfDue(feed, mark);
    }
    const rests = Array.from(this.#feeds.values(), ({ restUntil }) => restUntil - this.now()).filter(
      (ms) => ms > 0,
    );
    const waitMs = this.#isPoked ? 0 : Math.min(CHECK_MS, ...rests);
    this.#timer = this.#feeds.size > 0 ? setTimeout(() => void this.#check(), waitMs).unref() : undefined;
  }

  #renewIfDue(feed: Feed, mark: string | undefined): void {
    const before = this.answers.latest(feed.question.key);
    if (before && before.mark === mark && this.now() < feed.renewAt) {
      // Another reader may have had the answer worked out.
      for (const listener of feed.listeners) listener();
      return;
    }
    // Without a mark, the question itself finds out what is wrong.
    const renewing = this.answers.get(feed.question, mark ?? `unknown at ${this.now()}`, feed.stop.signal);
    feed.isRenewing = true;
    this.#budget.begin(feed);
    void renewing.then(({ digest, tookMs, json }) => {
      const hasChanged = digest !== before?.digest;
      const pageMs = hasChanged ? Math.max(feed.everyMs, json.length / BYTES_PER_MS) : feed.everyMs / 4;
      const restMs = Math.max(pageMs, tookMs, this.#budget.end(feed, this.#feeds.values()));
      feed.restUntil = this.now() + restMs;
      feed.renewAt = this.now() + Math.max(restMs, RENEWED_MS[hasChanged ? 'changing' : 'still']);
      feed.isRenewing = feed.isNew = false;
      for (const listener of feed.listeners) listener();
    });
  }
}
