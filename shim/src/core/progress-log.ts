import type { Attributes } from '@opentelemetry/api';
import { ATTR } from '../../../protocol/conventions.js';
import { shorten } from '../../../protocol/scrub.js';
import { finite, type Progress } from './progress-channel.js';

// The message is in every reply, and so takes up the model's context.
const MAX_MESSAGE_LENGTH = 300;
const MIN_MILESTONE_GAP_MS = 2_000;

export class ProgressLog {
  #longestGapMs?: number;
  /** The full message, since a quoted argument can only be redacted whole. */
  #message?: string;
  #lastAt: number | undefined;
  #milestoneAt = -Infinity;

  constructor(public latest: (Progress & { at: number }) | undefined) {}

  /** Gaps count from here, since time in a queue or without an owner says nothing about the work. */
  begin(now: number): void {
    this.#lastAt = now;
  }

  /** The time after the last report is a gap too, and often the longest. */
  end(now: number): void {
    if (this.latest) this.#closeGap(now);
  }

  /** Returns whether the update counts. A provider that repeats itself has made no progress. */
  note(update: Partial<Progress> | undefined, now: number, repeatsCount: boolean): boolean {
    const message =
      typeof update?.message === 'string' ? shorten(update.message, MAX_MESSAGE_LENGTH) : undefined;
    const [count, total] = [finite(update?.progress), finite(update?.total)];
    if (count === undefined && message === undefined) return false;
    const progress = count ?? this.latest?.progress ?? 0;
    if (!repeatsCount && progress === this.latest?.progress && message === this.latest.message) return false;
    this.#closeGap(now);
    this.#message = message && update?.message;
    this.latest = { progress, total, message, at: now };
    return true;
  }

  /** Whether the latest report belongs on the job's timeline, which thins out as the job ages. */
  takeMilestone(ageMs: number, now: number): boolean {
    if (now - this.#milestoneAt < Math.max(MIN_MILESTONE_GAP_MS, ageMs / 10)) return false;
    this.#milestoneAt = now;
    return true;
  }

  attributes(now: number, redact: (text: string) => string): Attributes {
    const { latest } = this;
    return {
      [ATTR.progress]: latest?.progress,
      [ATTR.progressTotal]: latest?.total,
      [ATTR.progressMessage]: (this.#message && redact(this.#message)) || undefined,
      [ATTR.progressAgeMs]: latest && Math.max(0, now - latest.at),
      [ATTR.longestGapMs]: this.#longestGapMs,
    };
  }

  #closeGap(now: number): void {
    this.#longestGapMs = Math.max(this.#longestGapMs ?? 0, now - (this.#lastAt ?? now));
    this.#lastAt = now;
  }
}
