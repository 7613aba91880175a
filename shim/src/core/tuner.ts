import { AsyncLocalStorage } from 'node:async_hooks';
import { ATTR, ROLE, TUNED_SETTINGS, type TunedSetting } from '../../../protocol/conventions.js';
import { field, parseJson, textField } from '../../../protocol/fields.js';
import { resolveDestination } from '../export/destination.js';
import { get } from '../export/post.js';
import { processWide } from '../process-wide.js';
import { safely, warnOnce } from '../warn.js';
import { type AutoMs, bounded } from './auto-ms.js';
import type { Monitor } from './monitor.js';
import type { InstrumentOptions } from './options.js';

const DEFAULT_INTERVAL_MS = 60_000;

export interface Subject {
  kind: 'tool' | 'job';
  name: string;
  setting: TunedSetting;
}

const keyOf = ({ kind, name, setting }: Record<keyof Subject, unknown>): string =>
  JSON.stringify([kind, name, setting]);

/** One server's advice, as this process last heard it. */
export class Tuner {
  readonly #advised = new Map<string, number>();
  readonly #inForce = new Map<string, number>();

  constructor(private readonly monitor: Pick<Monitor, 'startSpan'>) {}

  /** Takes the dashboard's answer. In an incident only a process that has no value yet takes one. */
  learn(advice: readonly unknown[]): void {
    for (const item of advice) {
      for (const setting of TUNED_SETTINGS) {
        const key = keyOf({ kind: textField(item, 'kind'), name: textField(item, 'name'), setting });
        const ms = field(item, setting);
        const isHeld = field(item, 'frozen') === true && this.#advised.has(key);
        if (typeof ms === 'number' && ms > 0 && !isHeld) this.#advised.set(key, ms);
      }
    }
  }

  /** The value in force. A change is reported when it is first used. */
  valueOf(subject: Subject, auto: AutoMs): number {
    const key = keyOf(subject);
    const ms = bounded(auto, this.#advised.get(key));
    const last = this.#inForce.get(key) ?? auto.initial;
    if (ms === last) return ms;
    this.#inForce.set(key, ms);
    const attributes = {
      [subject.kind === 'job' ? ATTR.jobName : ATTR.tool]: subject.name,
      [ATTR.changeSetting]: subject.setting,
      [ATTR.changeFromMs]: last,
      [ATTR.changeToMs]: ms,
    };
    safely(() => this.monitor.startSpan(ROLE.limitChange, attributes).end());
    return ms;
  }
}

function follow(tuner: Tuner, { spans }: Monitor, options: InstrumentOptions): void {
  const destination = resolveDestination(
    { ...options, endpoint: options.adviceEndpoint ?? options.endpoint },
    process.env,
  );
  if (!destination) return;
  const url = new URL('../api/v1/advice', destination.url);
  url.search = new URLSearchParams({ server: spans.serverName, environment: spans.environment }).toString();
  const ask = async (): Promise<void> => {
    const answer = await get({ ...destination, url: url.href });
    const body = 'body' in answer ? parseJson(answer.body) : undefined;
    const advice = field(body, 'advice');
    if (Array.isArray(advice)) tuner.learn(advice);
    // The exporter tells of a dashboard that is away, and a 404 in its own words means only that the server is new.
    else if (
      'status' in answer &&
      answer.status < 500 &&
      !(answer.status === 404 && textField(body, 'error'))
    )
      warnOnce(
        'advice',
        `${url.origin} gives no advice (HTTP ${answer.status}), so auto limits stay as they are. If it is a collector, set adviceEndpoint`,
      );
    // The jitter keeps a fleet that started together from asking together.
    const pause = (options.adviceIntervalMs ?? DEFAULT_INTERVAL_MS) * (0.8 + Math.random() * 0.2);
    setTimeout(() => void ask(), pause).unref();
  };
  void ask();
}

const tuners = processWide('tuners', () => new Map<Monitor, Tuner>());
// Its timer must not keep the context of the request that came first.
const outsideRequests = AsyncLocalStorage.snapshot();

/** The first call begins to ask for advice, in the background. */
export function tunerFor({ monitor, options }: { monitor: Monitor; options: InstrumentOptions }): Tuner {
  const known = tuners.get(monitor);
  if (known) return known;
  const tuner = new Tuner(monitor);
  tuners.set(monitor, tuner);
  safely(() => outsideRequests(() => follow(tuner, monitor, options)));
  return tuner;
}
