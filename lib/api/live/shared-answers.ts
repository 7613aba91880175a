/** Works out each question once, however many ask it, and no longer than somebody waits for it. */
import { createHash } from 'node:crypto';
import { getOrAdd } from '../../model/collections';
import { CLOCK_KEYS } from '../../model/live';
import { iso, SECOND } from '../../model/time';

// Answers also depend on the time.
const REUSED_MS = SECOND;
const FORGOTTEN_MS = 15 * SECOND;

/** `now` is the time that the body was worked out for. */
export interface Reply {
  status: number;
  body: unknown;
  now: number;
}

export interface Question {
  /** The same for all who must get the same answer. */
  key: string;
  ask: (signal: AbortSignal) => Promise<Reply>;
}

export interface Answer {
  status: number;
  json: Buffer;
  /** The same for two answers that differ only in telling the time, on any replica. */
  digest: string;
  /** How the database stood, and the time, when work on it began. */
  mark: string;
  at: number;
  tookMs: number;
}

interface Work {
  mark: string;
  readers: number;
  stop: AbortController;
  answer: Promise<Answer>;
}

interface Entry {
  latest?: Answer;
  running?: Work;
  /** For those who came after the database had changed under the running one. */
  next?: Work;
}

function answerOf({ status, body, now }: Reply, mark: string, began: number): Answer {
  const text = JSON.stringify(body);
  const digest = createHash('sha1')
    .update(CLOCK_KEYS.reduce((rest, key) => rest.replace(`"${key}":"${iso(now)}"`, ''), text))
    .digest('base64url');
  return { status, json: Buffer.from(text), digest, mark, at: now, tookMs: performance.now() - began };
}

function join(work: Work, signal: AbortSignal): Promise<Answer> {
  const leave = (): void => {
    if (--work.readers === 0) work.stop.abort();
  };
  work.readers++;
  if (signal.aborted) leave();
  else signal.addEventListener('abort', leave, { once: true });
  return work.answer.finally(() => signal.removeEventListener('abort', leave));
}

const isWanted = (work: Work | undefined): work is Work => work !== undefined && !work.stop.signal.aborted;

export class SharedAnswers {
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly now: () => number) {}

  latest(key: string): Answer | undefined {
    return this.#entries.get(key)?.latest;
  }

  /** `mark` is how the database stood when the reader asked. The answer holds all that had been stored by then. */
  get(question: Question, mark: string, signal: AbortSignal): Promise<Answer> {
    const entry = getOrAdd(this.#entries, question.key, () => ({}));
    const { latest, running } = entry;
    if (latest?.status === 200 && latest.mark === mark && Math.abs(this.now() - latest.at) < REUSED_MS)
      return Promise.resolve(latest);
    if (isWanted(running) && running.mark === mark) return join(running, signal);
    if (isWanted(entry.next)) return join(entry.next, signal);
    return join(this.#begin(question, entry, mark), signal);
  }

  /** Lets go of the answers that nobody has asked for lately. */
  forgetOld(): void {
    for (const [key, { latest, running, next }] of this.#entries)
      if (!running && !next && Math.abs(this.now() - (latest?.at ?? -Infinity)) > FORGOTTEN_MS)
        this.#entries.delete(key);
  }

  #begin(question: Question, entry: Entry, mark: string): Work {
    const [before, stop] = [entry.next ?? entry.running, new AbortController()];
    const run = async (): Promise<Answer> => {
      await before?.answer.catch(() => {});
      if (entry.next === work) entry.next = undefined;
      entry.running = work;
      try {
        const began = performance.now();
        const answer = answerOf(await question.ask(stop.signal), mark, began);
        if (!stop.signal.aborted || answer.status === 200) entry.latest = answer;
        return answer;
      } finally {
        entry.running = undefined;
      }
    };
    const work: Work = { mark, readers: 0, stop, answer: run() };
    return (entry.next = work);
  }
}
