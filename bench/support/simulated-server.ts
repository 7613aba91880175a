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
import { floorTo, HOUR, MINUTE, SECOND, TICK_MS } from '../../lib/model/time';
import { poisson } from './random';
import { SimulatedCallers } from './simulated-callers';
import { SimulatedSchedule } from './simulated-schedule';

/** The kinds of bad call, as bits, and the rules that each can set off. */
const BAD = { timeout: 1, error: 2, slow: 4, invalid: 8, read: 16, stuck: 32 };
const SET_OFF_BY = {
  timeout_spike: BAD.timeout,
  error_spike: BAD.error,
  total_failure: BAD.error,
  latency_spike: BAD.slow,
  caller_error_spike: BAD.invalid,
  method_failing: BAD.read,
  stuck_calls: BAD.stuck,
};
export const HEALTHY_RATE = 0.005;
const TOOLS = [
  { name: 'search', share: 0.6, errorRate: 0.001 },
  { name: 'lookup', share: 0.3, errorRate: 0.1 },
  { name: 'update', share: 0.1, errorRate: 0.005 },
];
/** Of successes, this share takes from 1 s upwards, with a Pareto tail. The rest take 300 ms. */
const TAIL_SHARE = 0.01;
const STUCK_MS = 10 * SECOND;
/** Resources are read at a fifth of the rate of calls. */
const READS = { share: 0.2, errorRate: 0.01 };
const FAST_BIN = binOf(300);
/** In the bursty case, four timeouts in five fall in stalls during which every call times out. */
const STALL = { meanMs: 2 * SECOND, shareOfTime: 0.004 };

const NOTHING = new Map();
const emptySlice = (from, width, finished) => ({
  from,
  to: from + width,
  calls: 0,
  ok: 0,
  errors: 0,
  callerErrors: 0,
  timeouts: 0,
  rejected: 0,
  bad: 0,
  finished,
  timedOut: NOTHING,
});

function addSlice(target, source) {
  target.calls += source.calls;
  target.ok += source.ok;
  target.errors += source.errors;
  target.callerErrors += source.callerErrors;
  target.bad = target.timeouts += source.timeouts;
  if (source.finished !== NOTHING) merge(target.finished, source.finished);
}

class SimulatedScope {
  slices = [];
  past = [];
  baseline = NO_BASELINE;
  wait = false;

  constructor(kind, name, server) {
    Object.assign(this, { kind, name, server });
  }

  /** The sample is made only if a rule reads it. */
  get callers() {
    return this.server.callers.sampleOf(this, this.server.schedule.deploy);
  }

  /** Only a tool's latency is tested. */
  #emptySlice(from, width) {
    return emptySlice(from, width, this.kind === 'tool' ? new Map() : NOTHING);
  }

  record(now, ok, errors, timeouts, invalid = 0) {
    const from = floorTo(now - 1, TICK_MS);
    if (this.slices[0]?.from !== from) this.slices.unshift(this.#emptySlice(from, TICK_MS));
    const slice = this.slices[0];
    slice.calls += ok + errors + timeouts;
    slice.ok += ok;
    slice.errors += errors;
    slice.callerErrors += invalid;
    slice.bad = slice.timeouts += timeouts;
    return slice;
  }

  /** As the dashboard reads them: ticks for the last two or three minutes, then minutes. */
  age(now) {
    const { slices } = this;
    const ticksFrom = floorTo(now - FRESH_MS, MINUTE);
    let first = 0;
    while (first < slices.length && slices[first].from >= ticksFrom) first++;
    let end = first;
    while (end < slices.length && slices[end].to - slices[end].from === TICK_MS) end++;
    if (end > first) {
      const minute = this.#emptySlice(floorTo(slices[first].from, MINUTE), MINUTE);
      for (const tick of slices.splice(first, end - first, minute)) addSlice(minute, tick);
    }
    // The last few calls before the half hour stay in view, as the tail does in the dashboard.
    let cut = first;
    for (let calls = 0; cut < slices.length; cut++)
      if (slices[cut].to <= now - MAX_WINDOW_MS && (calls += slices[cut].calls) > MIN_WINDOW_CALLS) break;
    while (slices.length > cut) this.past.push(slices.pop());
  }

  learn(incidents, now) {
    this.past = this.past.filter((slice) => slice.from >= now - BASELINE_MS);
    this.baseline = baselineOf(this.past, incidents, this.server.rules);
  }
}

export class SimulatedServer {
  now = 0;
  /** The share of calls that time out, outside stalls. */
  timeoutRate;
  pages = [];
  fixedRulePages = [];
  #scopes = [
    new SimulatedScope('server', null, this),
    ...TOOLS.map(({ name }) => new SimulatedScope('tool', name, this)),
    new SimulatedScope('method', 'resources/read', this),
  ];
  #findings = [];
  #incidents = [];
  #briefIncidents = [];
  #notBefore = 0;
  #stall = { from: 0, to: 0 };
  #longCalls = [];
  #fixedRuleFires = false;
  #checks;
  /** For each set of kinds of bad call, the checks that it can set off. */
  #checksAfter;

  constructor({ perMinute, bursty, rules = RULES, ...traits }, random) {
    Object.assign(this, { perMinute, bursty, rules, random });
    this.#checks = checksFor([], { name: 'any', environment: 'any' }, rules);
    this.#checksAfter = Array.from({ length: 2 * BAD.stuck }, (_, kinds) =>
      this.#checks.filter(({ rule }) => kinds & SET_OFF_BY[rule.name]),
    );
    this.schedule = new SimulatedSchedule(traits, random);
    this.callers = new SimulatedCallers(TOOLS, random);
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
    let bad = this.#call();
    if (now % MINUTE === 0) for (const scope of this.#scopes) scope.age(now);
    // The dashboard learns every ten minutes. Less often is faster, and no kinder to the detector.
    if (now % (now < 6 * HOUR ? HOUR : 6 * HOUR) === 0) {
      this.#incidents = this.#incidents.filter(({ to }) => to > now - BRIEF_INCIDENTS_KEPT_MS);
      this.#noteBriefIncidents();
      const open = this.firing ? [spanOf(this.#findings, now)] : [];
      for (const scope of this.#scopes) scope.learn([...this.#incidents, ...open], now);
    }
    if (bad & BAD.timeout || this.#fixedRuleFires) this.#applyFixedRule();
    const { live } = this.schedule;
    if (this.#longCalls.length > 0 || live.running.length > 0) live.running = this.#stuckCalls();
    const isAbsent =
      now % (10 * SECOND) === 0 && (live.stoppedAt !== null || this.schedule.trafficAt(now)?.usual);
    if (live.running.length > 0) bad |= BAD.stuck;
    if (isAbsent || this.firing) this.#judge(this.#checks);
    // Without a new bad call of its kind, none of a rule's windows can have become more surprising.
    else if (this.#checksAfter[bad].length > 0) this.#judge(this.#checksAfter[bad]);
  }

  #stuckCalls() {
    const { now } = this;
    this.#longCalls = this.#longCalls.filter(({ to }) => to > now && this.schedule.live.reporting);
    return this.#longCalls
      .filter(({ from }) => now - from > STUCK_MS)
      .map(({ tool, from }) => ({
        tool,
        stuck: true,
        elapsedMs: now - from,
        quietMs: now - from,
        limitMs: null,
      }));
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

  /** Makes one step's calls, and returns the kinds of bad ones among them. */
  #call() {
    const { now, random } = this;
    const level = this.schedule.step(now);
    const mean = (this.perMinute * level * EVALUATE_EVERY_MS) / MINUTE;
    const stalled = this.#stalledShare();
    const timeoutRate = stalled + (1 - stalled) * this.timeoutRate;
    let bad = 0;
    if (level === 0) return bad;
    for (let at = 0; at < TOOLS.length; at++) {
      const { name: tool, share } = TOOLS[at];
      const sent = poisson(mean * share, random);
      const invalid = this.callers.invalidCalls(tool, sent, now);
      let [ok, errors, timeouts, slow] = [0, 0, 0, 0];
      for (let calls = tool === this.callers.brokenTool ? 0 : sent; calls > 0; calls--) {
        const draw = random();
        if (draw < timeoutRate) timeouts++;
        else if (draw < timeoutRate + TOOLS[at].errorRate) errors++;
        else if (++ok && draw > 1 - TAIL_SHARE) slow++;
      }
      if (sent + invalid === 0) continue;
      this.schedule.record(now, ok + errors + timeouts + invalid);
      this.#scopes[0].record(now, ok, errors, timeouts, invalid);
      const { finished } = this.#scopes[at + 1].record(now, ok, errors, timeouts, invalid);
      add(finished, FAST_BIN, ok - slow);
      for (let left = slow; left > 0; left--) {
        const ms = SECOND / Math.sqrt(random());
        add(finished, binOf(ms), 1);
        if (ms > STUCK_MS) this.#longCalls.push({ tool, from: now, to: now + ms });
      }
      bad |=
        (timeouts && BAD.timeout) | (errors && BAD.error) | (slow && BAD.slow) | (invalid && BAD.invalid);
    }
    const reads = poisson(mean * READS.share, random);
    const failed = Number(reads > 0 && random() < reads * READS.errorRate);
    if (reads > 0) this.#scopes.at(-1).record(now, reads - failed, failed, 0);
    return bad | (failed && BAD.read);
  }

  #judge(checks) {
    const { now } = this;
    const recent = this.#incidents.filter(({ to }) => to > now - MAX_WINDOW_MS);
    const scopes =
      recent.length === 0
        ? this.#scopes
        : this.#scopes.map((scope) =>
            Object.assign(new SimulatedScope(), scope, { slices: outside(recent, scope.slices) }),
          );
    const { live, lifetimes, deploy } = this.schedule;
    const evidence = {
      scopes,
      notBefore: this.#notBefore,
      briefIncidents: this.#briefIncidents,
      live,
      traffic: this.schedule.trafficAt(now),
      deploys: deploy && [deploy],
      uptime: { lifetimes, incidents: this.#incidents },
    };
    const findings = judge(this.#findings, evidence, checks, now);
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
