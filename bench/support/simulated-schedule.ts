/** When a made-up server is called, deployed and shut down, and what the rules about absence are given of that. */
import { NO_LIVE_STATE } from '../../lib/alerts/detect/evidence';
import { mayBeOverdue, TRAFFIC_DAYS, trafficUpTo, usualTrafficAt } from '../../lib/alerts/detect/traffic';
import { trafficStopped } from '../../lib/alerts/rules/traffic-stopped';
import { DAY, floorTo, HOUR, MINUTE, SECOND } from '../../lib/model/time';

const HOLIDAYS_A_YEAR = 10;
const DEPLOYS_A_DAY = 3;
const SESSION_MS = 10 * MINUTE;

export const PATTERNS = {
  steady: {},
  'daily swings': { swings: true },
  weekends: { swings: true, weekends: true, deploys: true },
  'office hours': { office: true, deploys: true },
  'nightly batch': { batch: true },
  sessions: { sessions: true, swings: true, deploys: true },
};

export class SimulatedSchedule {
  live = { ...NO_LIVE_STATE };
  lifetimes = [];
  deploy;
  /** Set to make the server's calls stop, or its last instance. */
  outage;
  #history = { hours: new Map(), minutes: new Map() };
  #lastCallAt;
  #traffic;
  #today = { from: 0, to: 0, level: 1 };
  #session = { isOn: false, until: 0 };
  #restartAt = 0;
  #nextDeployAt;

  constructor(traits, random) {
    Object.assign(this, { traits, random });
    this.#planDay(0);
    this.#nextDeployAt = traits.deploys ? this.#exponential(DAY / DEPLOYS_A_DAY) : Infinity;
  }

  #exponential(mean) {
    return -mean * Math.log(this.random());
  }

  #planDay(start) {
    const { traits, random } = this;
    const day = start / DAY;
    const isOff = day % 7 >= 5 || random() < HOLIDAYS_A_YEAR / 261;
    const about = (hour, ms) => start + hour * HOUR + (2 * random() - 1) * ms;
    this.#today = { from: start, to: start + DAY, level: traits.weekends && isOff ? 0.1 : 1 };
    if (traits.office) {
      const summer = Math.floor(day / 182) % 2;
      const [from, to] = [
        about(9 - summer, 20 * MINUTE),
        about((day % 7 === 4 ? 15 : 18) - summer, 20 * MINUTE),
      ];
      this.#today = { from, to, level: Number(!isOff) };
    }
    if (traits.batch) {
      const normal = Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
      const from = about(2, 10 * MINUTE);
      this.#today = { from, to: from + 3 * HOUR * Math.exp(0.3 * normal), level: 1 };
    }
    const { hours, minutes } = this.#history;
    for (const at of hours.keys()) if (at < start - (TRAFFIC_DAYS + 1) * DAY) hours.delete(at);
    for (const at of minutes.keys()) if (at < start - 2 * DAY) minutes.delete(at);
    this.lifetimes = this.lifetimes.filter(({ to }) => to > start - 8 * DAY);
  }

  #setUp(isUp, now) {
    if (isUp === this.live.reporting) return;
    if (isUp) this.lifetimes.push({ from: now, to: Infinity, isLongLived: true, isStdio: false });
    else this.lifetimes.at(-1).to = now;
    Object.assign(this.live, { liveInstances: Number(isUp), reporting: isUp, stoppedAt: isUp ? null : now });
  }

  /** Moves on to `now`, and returns the share of its mean rate at which the server is called. */
  step(now) {
    const { traits, random } = this;
    if (now % DAY === 0) this.#planDay(now);
    const isOpen = now >= this.#today.from && now < this.#today.to;
    if (now >= this.#nextDeployAt) {
      this.deploy = { at: now, version: String(now) };
      // Half of the deploys stop the old instance up to 90 s before the new one starts.
      this.#restartAt = now + (random() < 0.5 ? random() * 90 * SECOND : 0);
      this.#nextDeployAt = now + 10 * MINUTE + this.#exponential(DAY / DEPLOYS_A_DAY);
    }
    // A batch's server runs only as long as the batch.
    this.#setUp(now >= this.#restartAt && (isOpen || !traits.batch) && this.outage !== 'shutdown', now);
    if (now - (this.live.stoppedAt ?? now) > 30 * MINUTE) this.live.stoppedAt = null;
    if (traits.sessions && now >= this.#session.until)
      this.#session = { isOn: !this.#session.isOn, until: now + this.#exponential(SESSION_MS) };
    if (!isOpen || !this.live.reporting || this.outage) return 0;
    // The busiest hour has nine times the calls of the quietest.
    const swing = traits.swings ? 1 + 0.8 * Math.sin((2 * Math.PI * now) / DAY) : 1;
    return this.#today.level * swing * (traits.sessions ? 2 * Number(this.#session.isOn) : 1);
  }

  record(now, calls) {
    const { hours, minutes } = this.#history;
    const [hour, minute] = [floorTo(now - 1, HOUR), floorTo(now - 1, MINUTE)];
    hours.set(hour, (hours.get(hour) ?? 0) + calls);
    minutes.set(minute, (minutes.get(minute) ?? 0) + calls);
    this.#lastCallAt = now - 1;
    this.#traffic = undefined;
  }

  /** As the dashboard does, it reads the rate after a pause, and the history once calls may be overdue. */
  trafficAt(now) {
    const lastCallAt = this.#lastCallAt;
    if (!(now - lastCallAt >= 45 * SECOND)) return undefined;
    const traffic = (this.#traffic ??= trafficUpTo(this.#history.minutes, lastCallAt));
    if (!('usual' in traffic) && mayBeOverdue(traffic, 0, trafficStopped.settings.defaults.minCount, now))
      traffic.usual = usualTrafficAt(this.#history, traffic.perMinute, lastCallAt);
    return traffic;
  }
}
