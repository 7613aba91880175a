/** A made-up server, watched by the product's own detector at the product's own pace. */
import {
  BASELINE_MS,
  baselineOf,
  BRIEF_INCIDENTS_KEPT_MS,
  isBrief,
  NO_BASELINE,
  outside,
} from '../../lib/alerts/detect/baseline';
import {
  EVALUATE_EVERY_MS,
  FRESH_MS,
  isOpen,
  MAX_WINDOW_MS,
  MIN_WINDOW_CALLS,
} from '../../lib/alerts/detect/evidence';
import { RULES } from '../../lib/alerts/rules';
import { checksFor } from '../../lib/alerts/state/checks';
import { judge, spanOf } from '../../lib/alerts/state/judge';
import { add, binOf, merge } from '../../lib/model/histogram';
import { DAY, floorTo, HOUR, MINUTE, SECOND, TICK_MS } from '../../lib/model/time';

const CHECKS = checksFor([], { name: 'any', environment: 'any' });
export const HEALTHY_RATE = 0.005;
const TOOLS = [
  { name: 'search', share: 0.6, errorRate: 0.001 },
  { name: 'lookup', share: 0.3, errorRate: 0.1 },
  { name: 'update', share: 0.1, errorRate: 0.005 },
];
/** Of successes, this share takes from 1 s upwards, with a Pareto tail. The rest take 300 ms. */
const TAIL_SHARE = 0.01;
const FAST_BIN = binOf(300);
/** In the bursty case, four timeouts in five fall in stalls during which every call times out. */
const STALL = { meanMs: 2 * SECOND, shareOfTime: 0.004 };

const NOTHING = new Map();
const emptySlice = (from, width) => ({
  from,
  to: from + width,
  calls: 0,
  ok: 0,
  errors: 0,
  timeouts: 0,
  rejected: 0,
  bad: 0,
  finished: new Map(),
  timedOut: NOTHING,
});

function addSlice(target, source) {
  target.calls += source.calls;
  target.ok += source.ok;
  target.errors += source.errors;
  target.bad = target.timeouts += source.timeouts;
  merge(target.finished, source.finished);
}

function poisson(mean, random) {
  let count = 0;
  for (let term = Math.exp(-mean), left = random() - term; left > 0 && term > 0; left -= term)
    term *= mean / ++count;
  return count;
}

class SimulatedScope {
  slices = [];
  past = [];
  baseline = NO_BASELINE;
  wait = false;

  constructor(kind, name) {
    Object.assign(this, { kind, name });
  }

  record(now, ok, errors, timeouts) {
    const from = floorTo(now - 1, TICK_MS);
    if (this.slices[0]?.from !== from) this.slices.unshift(emptySlice(from, TICK_MS));
    const slice = this.slices[0];
    slice.calls += ok + errors + timeouts;
    slice.ok += ok;
    slice.errors += errors;
    slice.bad = slice.timeouts += timeouts;
    return slice;
  }

  /** As the dashboard reads them: ticks for the last two or three minutes, then minutes. */
  age(now) {
    const ticksFrom = floorTo(now - FRESH_MS, MINUTE);
    const old = this.slices.filter((slice) => slice.from < ticksFrom && slice.to - slice.from === TICK_MS);
    if (old.length > 0) {
      const minute = emptySlice(floorTo(old[0].from, MINUTE), MINUTE);
      for (const tick of old) addSlice(minute, tick);
      this.slices.splice(this.slices.indexOf(old[0]), old.length, minute);
    }
    // The last few calls before the half hour stay in view, as the tail does in the dashboard.
    const firstOld = this.slices.findIndex((slice) => slice.to <= now - MAX_WINDOW_MS);
    let calls = 0;
    const cut = this.slices.findIndex(
      (slice, at) => firstOld >= 0 && at >= firstOld && (calls += slice.calls) > MIN_WINDOW_CALLS,
    );
    if (cut >= 0) this.past.push(...this.slices.splice(cut).toReversed());
  }

  learn(incidents, now) {
    this.past = this.past.filter((slice) => slice.from >= now - BASELINE_MS);
    this.baseline = baselineOf(this.past, incidents, RULES);
  }
}

export class SimulatedServer {
  now = 0;
  /** The share of calls that time out, outside stalls. */
  timeoutRate;
  pages = [];
  fixedRulePages = [];
  #scopes = [
    new SimulatedScope('server', null),
    ...TOOLS.map(({ name }) => new SimulatedScope('tool', name)),
  ];
  #findings = [];
  #incidents = [];
  #briefIncidents = [];
  #notBefore = 0;
  #stall = { from: 0, to: 0 };
  #fixedRuleFires = false;

  constructor({ perMinute, bursty, swings }, random) {
    Object.assign(this, { perMinute, bursty, swings, random });
    this.timeoutRate = HEALTHY_RATE - (bursty ? STALL.shareOfTime : 0);
  }

  get firing() {
    return this.#findings.length > 0;
  }

  get fixedRuleFires() {
    return this.#fixedRuleFires;
  }

  step() {
    this.now += EVALUATE_EVERY_MS;
    const { now } = this;
    const hadTrouble = this.#call();
    if (now % MINUTE === 0) for (const scope of this.#scopes) scope.age(now);
    // The dashboard learns every ten minutes. Less often is faster, and no kinder to the detector.
    if (now % (now < 6 * HOUR ? HOUR : 6 * HOUR) === 0) {
      this.#incidents = this.#incidents.filter(({ to }) => to > now - BRIEF_INCIDENTS_KEPT_MS);
      this.#noteBriefIncidents();
      const open = this.firing ? [spanOf(this.#findings, now)] : [];
      for (const scope of this.#scopes) scope.learn([...this.#incidents, ...open], now);
    }
    if (hadTrouble.timeouts || this.#fixedRuleFires) this.#applyFixedRule();
    // Without a new bad call no window can have become more surprising.
    if (hadTrouble.any || this.firing) this.#judge();
  }

  #noteBriefIncidents() {
    this.#briefIncidents = this.#incidents.filter(isBrief).map(({ rule }) => rule);
  }

  #stalledShare() {
    const exponential = (mean) => -mean * Math.log(this.random());
    let stalledMs = 0;
    while (this.bursty && this.#stall.from < this.now) {
      const { from, to } = this.#stall;
      stalledMs += Math.max(0, Math.min(to, this.now) - Math.max(from, this.now - EVALUATE_EVERY_MS));
      if (to > this.now) break;
      const next = to + exponential(STALL.meanMs / STALL.shareOfTime);
      this.#stall = { from: next, to: next + exponential(STALL.meanMs) };
    }
    return stalledMs / EVALUATE_EVERY_MS;
  }

  #call() {
    const { now, random } = this;
    // The busiest hour has nine times the calls of the quietest.
    const level = this.swings ? 1 + 0.8 * Math.sin((2 * Math.PI * now) / DAY) : 1;
    const mean = (this.perMinute * level * EVALUATE_EVERY_MS) / MINUTE;
    const stalled = this.#stalledShare();
    const timeoutRate = stalled + (1 - stalled) * this.timeoutRate;
    const trouble = { any: false, timeouts: false };
    for (let at = 0; at < TOOLS.length; at++) {
      let [ok, errors, timeouts, slow] = [0, 0, 0, 0];
      for (let calls = poisson(mean * TOOLS[at].share, random); calls > 0; calls--) {
        const draw = random();
        if (draw < timeoutRate) timeouts++;
        else if (draw < timeoutRate + TOOLS[at].errorRate) errors++;
        else if (++ok && draw > 1 - TAIL_SHARE) slow++;
      }
      if (ok + errors + timeouts === 0) continue;
      this.#scopes[0].record(now, ok, errors, timeouts);
      const { finished } = this.#scopes[at + 1].record(now, ok, errors, timeouts);
      add(finished, FAST_BIN, ok - slow);
      for (let left = slow; left > 0; left--) add(finished, binOf(SECOND / Math.sqrt(random())), 1);
      trouble.timeouts ||= timeouts > 0;
      trouble.any ||= timeouts + errors + slow > 0;
    }
    return trouble;
  }

  #judge() {
    const { now } = this;
    const recent = this.#incidents.filter(({ to }) => to > now - MAX_WINDOW_MS);
    const scopes =
      recent.length === 0
        ? this.#scopes
        : this.#scopes.map(({ kind, name, wait, baseline, slices }) => ({
            kind,
            name,
            wait,
            baseline,
            slices: outside(recent, slices),
          }));
    const findings = judge(
      this.#findings,
      { scopes, notBefore: this.#notBefore, briefIncidents: this.#briefIncidents },
      CHECKS,
      now,
    );
    if (!this.firing && findings.length > 0) this.pages.push({ at: now, rule: findings[0].rule });
    this.#findings = findings;
    if (findings.length === 0 || findings.some(isOpen)) return;
    this.#incidents.push({ ...spanOf(findings, now), rule: findings[0].rule });
    this.#noteBriefIncidents();
    this.#findings = [];
    this.#notBefore = now;
  }

  /** "Over 5% in 5 minutes", with no hold. */
  #applyFixedRule() {
    let [timeouts, calls] = [0, 0];
    for (const slice of this.#scopes[0].slices) {
      if (slice.to <= this.now - 5 * MINUTE) break;
      timeouts += slice.timeouts;
      calls += slice.calls;
    }
    const fires = timeouts > 0.05 * calls;
    if (fires && !this.#fixedRuleFires) this.fixedRulePages.push(this.now);
    this.#fixedRuleFires = fires;
  }
}
