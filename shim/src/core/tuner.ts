import { ATTR, ROLE, TUNED_SETTINGS, type TunedSetting } from '../../../protocol/conventions.js';
import { field, parseJson, textField } from '../../../protocol/fields.js';
import { getOrCreate } from '../collections.js';
import { resolveDestination } from '../export/destination.js';
import { send } from '../export/send.js';
import { outsideRequests, processWide } from '../process-wide.js';
import { safely, warnOnce } from '../warn.js';
import type { AutoMs } from './auto-ms.js';
import type { Monitor } from './monitor.js';
import type { InstrumentOptions } from './options.js';
import { type Policy, policyFor } from './policy.js';

const DEFAULT_INTERVAL_MS = 60_000;
// Whatever the dashboard says, most calls keep the usual deadline.
const MAX_TRIAL_SHARE = 0.1;

type Owner = { monitor: Monitor; options: InstrumentOptions };
type Subject = { kind: 'tool' | 'job'; name: string; setting: TunedSetting };

const keyOf = ({ kind, name, setting }: Record<keyof Subject, unknown>): string =>
  JSON.stringify([kind, name, setting]);

/** The dashboard's latest advice for one server. */
class Tuner {
  readonly #advised = new Map<string, number>();
  readonly #inForce = new Map<string, number>();
  /** By tool. */
  readonly #trials = new Map<string, { timeoutMs: number; share: number }>();

  constructor(private readonly monitor: Monitor) {}

  /** Advice that is frozen by an incident is taken only where there is no value yet. */
  learn(advice: readonly unknown[]): void {
    this.#trials.clear();
    for (const item of advice) {
      const [kind, name, isFrozen] = [
        textField(item, 'kind'),
        textField(item, 'name'),
        field(item, 'frozen') === true,
      ];
      const values = (this.monitor.server.caller !== undefined && field(item, 'forCallers')) || item;
      for (const setting of TUNED_SETTINGS) {
        const key = keyOf({ kind, name, setting });
        const ms = field(values, setting);
        if (typeof ms === 'number' && ms > 0 && !(isFrozen && this.#advised.has(key)))
          this.#advised.set(key, ms);
      }
      const [timeoutMs, share] = [field(values, 'trial', 'timeoutMs'), field(values, 'trial', 'share')];
      if (kind === 'tool' && name && !isFrozen && typeof timeoutMs === 'number' && typeof share === 'number')
        this.#trials.set(name, { timeoutMs, share: Math.min(share, MAX_TRIAL_SHARE) });
    }
  }

  /** The longer deadline of a trial, if this call is drawn for one. A count would not do, since a process may get few calls. */
  drawTrial(tool: string, auto: AutoMs): number | undefined {
    const trial = this.#trials.get(tool);
    return trial && Math.random() < trial.share ? Math.min(trial.timeoutMs, auto.max) : undefined;
  }

  /** Returns the value to use now, and reports it if it has changed. */
  valueOf(subject: Subject, auto: AutoMs): number {
    const key = keyOf(subject);
    const ms = Math.min(auto.max, Math.max(auto.min, this.#advised.get(key) ?? auto.initial));
    // Two clients of one server can have different bounds.
    const ownKey = `${key} ${auto.min} ${auto.max}`;
    const last = this.#inForce.get(ownKey) ?? auto.initial;
    if (ms === last) return ms;
    this.#inForce.set(ownKey, ms);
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

function pollAdvice(tuner: Tuner, { spans }: Monitor, options: InstrumentOptions): void {
  const endpoint = options.adviceEndpoint ?? options.endpoint;
  const destination = resolveDestination({ ...options, endpoint }, process.env);
  if (!destination) return;
  const url = new URL('../api/v1/advice', destination.url);
  url.search = new URLSearchParams({ server: spans.serverName, environment: spans.environment }).toString();
  const ask = async (): Promise<void> => {
    const answer = await send({ ...destination, url: url.href });
    const body = 'body' in answer ? parseJson(answer.body) : undefined;
    const advice = field(body, 'advice');
    // The exporter warns of a dashboard that is down, and the dashboard's own 404 means only that the server is new.
    const isRefused =
      'status' in answer && answer.status < 500 && !(answer.status === 404 && textField(body, 'error'));
    // Without advice the values stay, but trials end, since nobody would learn from them.
    tuner.learn(Array.isArray(advice) ? advice : []);
    if (!Array.isArray(advice) && isRefused)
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

/** The first call starts polling for advice. */
export function tunerFor({ monitor, options }: Owner): Tuner {
  return getOrCreate(tuners, monitor, () => {
    const tuner = new Tuner(monitor);
    safely(() => outsideRequests(() => pollAdvice(tuner, monitor, options)));
    return tuner;
  });
}

/** A call's settings, with an auto deadline at its present value. */
export function tunedPolicy(owner: Owner, tool: string, isWaitTool?: boolean): Policy {
  const tuned: Policy = {};
  const policy = policyFor(owner.options, tool, isWaitTool, (auto) => {
    const tuner = tunerFor(owner);
    const ms = tuner.valueOf({ kind: 'tool', name: tool, setting: 'timeoutMs' }, auto);
    const trialMs = tuner.drawTrial(tool, auto) ?? 0;
    tuned.autoBounds = auto;
    if (trialMs > ms) tuned.isTrial = true;
    return Math.max(ms, trialMs);
  });
  return policy.auto ? { ...policy, ...tuned } : policy;
}
