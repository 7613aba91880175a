/** Starts probes when they are due, and stores their results. Every replica has one, and the holder of a lease is at work. */
import { isDeepStrictEqual } from 'node:util';
import type { ProbeSetting } from '../../alerts/servers/probe-setting';
import { hasProbes, syncProbes } from '../../alerts/servers/stored';
import type { AlertConfig } from '../../alerts/settings/setup';
import { newId } from '../../model/ids';
import { SECOND } from '../../model/time';
import type { Db } from '../../store/db/database';
import { releaseLease, takeLease } from '../../store/db/leases';
import { type ProbeResult, readProbeRows, storeResults } from '../../store/probes/results';
import type { RunProbe } from './probe-process';
import type { Handshake } from './run-probe';

export const SYNC_EVERY_MS = SECOND;
export const START_EVERY_MS = 100;
// Probes that are due together, as after a start, are spread out, and then keep their places. They start at this rate,
// or at a multiple of what their schedules need if that is more.
const STARTS = { perSecond: 50, timesNeeded: 2 };
// A holder stops well before its lease runs out, in case the two clocks run at different speeds.
const LEASE = { name: 'probes', forMs: 12 * SECOND, renewAfterMs: 3 * SECOND, trustedMs: 10 * SECOND };
// How late a result may be before the time without one counts as a gap. It covers a change of holder.
const LATE_MS = 30 * SECOND;

interface Slot {
  probe: ProbeSetting;
  dueAt: number;
  isRunning: boolean;
  handshake?: Handshake;
}

export class Prober {
  readonly #holder = newId();
  #renewedAt = -Infinity;
  #lookedAt = 0;
  /** By server. An edit makes a new slot, so that the result of a probe with the old settings is dropped. */
  #slots = new Map<number, Slot>();
  #results: ProbeResult[] = [];

  constructor(
    private readonly db: Db,
    private readonly config: Pick<AlertConfig, 'servers'>,
    private readonly run: RunProbe,
    private readonly now: () => number,
    private readonly report: (problem: unknown) => void,
  ) {}

  /** Renews the lease, stores the results so far, and reads the settings. */
  async sync(): Promise<void> {
    const { db, config } = this;
    if (!(await hasProbes(db, config)) || !(await this.#lead())) {
      this.#slots.clear();
      this.#results = [];
      return;
    }
    await this.#store();
    const wanted = [...(await syncProbes(db, config, this.report)).values()].filter(
      ({ retired }) => !retired,
    );
    const added = wanted.flatMap(({ serverId }) => (this.#slots.has(serverId) ? [] : serverId));
    const rows = added.length > 0 ? await readProbeRows(db, added) : undefined;
    const slotOf = (serverId: number, probe: ProbeSetting): Slot => {
      const slot = this.#slots.get(serverId);
      if (slot && isDeepStrictEqual(slot.probe, probe)) return slot;
      // A new holder keeps the pace of the last one, but looks again at once at a server that was failing.
      const row = rows?.get(serverId);
      const lastAt = row?.failures === 0 ? row.lastAt : null;
      return {
        probe,
        dueAt: lastAt === null ? 0 : Math.min(lastAt, this.now()) + probe.everyMs,
        isRunning: false,
      };
    };
    this.#slots = new Map(wanted.map(({ serverId, probe }) => [serverId, slotOf(serverId, probe)]));
  }

  /** Waits for none of them, so a slow probe holds up only the next one of its own server. */
  startDue(): void {
    const now = this.now();
    if (!this.#heldWithin(LEASE.trustedMs)) return;
    const allowed = this.#startsAllowed(now);
    const due = [...this.#slots]
      .filter(
        ([, { isRunning, dueAt, probe }]) => !isRunning && (dueAt <= now || dueAt > now + probe.everyMs),
      )
      .toSorted(([, a], [, b]) => a.dueAt - b.dueAt);
    for (const [serverId, slot] of due.slice(0, allowed)) this.#probe(serverId, slot, now).catch(this.report);
  }

  /** Lets another replica take over at once. */
  async stop(): Promise<void> {
    this.#slots.clear();
    if (this.#renewedAt === -Infinity) return;
    await this.#store();
    await releaseLease(this.db, LEASE.name, this.#holder);
  }

  /** It goes by the time that has passed, since a busy process looks less often. */
  #startsAllowed(now: number): number {
    const seconds = Math.min(SECOND, Math.abs(now - this.#lookedAt)) / SECOND;
    this.#lookedAt = now;
    const needed = [...this.#slots.values()].reduce((sum, { probe }) => sum + SECOND / probe.everyMs, 0);
    return Math.ceil(seconds * Math.max(STARTS.perSecond, STARTS.timesNeeded * needed)) || 1;
  }

  /** A clock that was set back proves nothing about the lease. */
  #heldWithin(ms: number): boolean {
    const age = this.now() - this.#renewedAt;
    return age >= 0 && age < ms;
  }

  async #lead(): Promise<boolean> {
    if (this.#heldWithin(LEASE.renewAfterMs)) return true;
    const askedAt = this.now();
    const isHeld = await takeLease(this.db, LEASE.name, this.#holder, LEASE.forMs);
    this.#renewedAt = isHeld ? askedAt : -Infinity;
    return isHeld;
  }

  /** Results that cannot be stored are lost. They become a gap, like all else while the database is away. */
  #store(): Promise<void> {
    return storeResults(this.db, this.#results.splice(0));
  }

  async #probe(serverId: number, slot: Slot, now: number): Promise<void> {
    const { everyMs, timeoutMs } = slot.probe;
    // A probe that is about on time counts as on time, so that the pace does not drift.
    const at = now >= slot.dueAt && now - slot.dueAt < SECOND ? slot.dueAt : now;
    Object.assign(slot, { isRunning: true, dueAt: at + everyMs });
    const outcome = await this.run(slot.probe, slot.handshake).finally(() => (slot.isRunning = false));
    if (!outcome || this.#slots.get(serverId) !== slot) return;
    const { ms, failure, handshake } = outcome;
    slot.handshake = handshake;
    const freshUntil = at + Math.max(everyMs, ms) + timeoutMs + LATE_MS;
    this.#results.push({ serverId, at, ms, failure, freshUntil });
  }
}
