/** Keeps alerts' causes up to date. A cause that cannot be found in time, or at all, holds up no page. */
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../model/time';
import type { Db } from '../../store/db/database';
import type { NamedServer } from '../../store/servers/find-server';
import { isOpen } from '../detect/evidence';
import type { ServerEvidence } from '../gather';
import type { Alert, Blame, ServerAlert } from '../state/alert';
import { judgeServer } from '../state/round';
import { changeAlerting } from '../state/store-state';
import { blameOf, explain, type Explanation, LONGEST_MS, type Trouble } from './explain';
import { subjectOf } from './symptom';

const WAIT_MS = 500;
/** An alert is looked at again after a tenth of its age, within these bounds. */
const AGAIN_MS = { least: 5 * SECOND, ifSampled: 30 * SECOND, most: MINUTE };
const FORGET_AFTER_MS = 5 * MINUTE;

interface Case {
  server: NamedServer;
  trouble: Trouble;
}

export interface ExplainerOptions {
  /** How long a round waits for causes, for all its alerts together. */
  waitMs?: number;
  report?: (error: unknown) => void;
}

/** A change in this calls for a new look at once. */
const outlineOf = ({ findings, since, endedAt }: Alert): string =>
  `${subjectOf(findings)} ${since} ${endedAt}`;

export class Explainer {
  /** By the alert's id. */
  readonly #looked = new Map<string, { at: number; againAt: number; outline: string }>();
  #isBusy = false;

  constructor(
    private readonly db: Db,
    private readonly options: ExplainerOptions,
  ) {}

  /**
   * Judges the evidence ahead of the round, so that an alert has its cause when its first page is queued. Returns the
   * servers that the round must judge, and the blames by the server's id.
   */
  async beforeRound(
    gathered: readonly ServerEvidence[],
    now: number,
  ): Promise<{ troubled: ServerEvidence[]; blames: Map<number, Blame> }> {
    const troubled: ServerEvidence[] = [];
    const cases: Case[] = [];
    for (const one of gathered) {
      const { server, alert } = one;
      const { findings, fresh } = judgeServer(alert, one, now);
      if (findings.length > 0) troubled.push(one);
      if (fresh.length > 0) cases.push({ server, trouble: { findings: fresh, firedAt: now, endedAt: null } });
      // A new kind of trouble may page again, and must not do so with the cause of the old.
      else if (alert && findings.some(isOpen) && subjectOf(findings) !== subjectOf(alert.findings))
        cases.push({ server, trouble: { ...alert, findings } });
    }
    const found = await this.#explainInTime(cases, now);
    return { troubled, blames: new Map(found.map(([{ server }, one]) => [server.id, blameOf(one)])) };
  }

  /** Looks again at the alerts that are due, the longest waiting first, and stores what has changed. */
  async afterRound(alerts: readonly ServerAlert[], now: number): Promise<void> {
    const looked = this.#looked;
    for (const [id, { at }] of looked) if (at < now - FORGET_AFTER_MS) looked.delete(id);
    const isDue = ({ alert }: ServerAlert): boolean => {
      const last = looked.get(alert.id);
      return now < alert.since + LONGEST_MS && (last?.outline !== outlineOf(alert) || now >= last.againAt);
    };
    const lookedAt = ({ alert }: ServerAlert): number => looked.get(alert.id)?.at ?? 0;
    const cases = alerts
      .filter(isDue)
      .toSorted((a, b) => lookedAt(a) - lookedAt(b))
      .map(({ alert, server }) => ({ server: { ...server, id: alert.serverId }, trouble: alert }));

    const blames = new Map<string, Blame>();
    for (const [{ trouble: alert }, explanation] of await this.#explainInTime(cases, now)) {
      const blame = blameOf(explanation);
      const least = explanation.isWhole ? AGAIN_MS.least : AGAIN_MS.ifSampled;
      const againAt = now + Math.min(AGAIN_MS.most, Math.max(least, (now - alert.firedAt) / 10));
      looked.set(alert.id, { at: now, againAt, outline: outlineOf({ ...alert, ...blame }) });
      if ((['cause', 'version', 'since'] as const).some((key) => alert[key] !== blame[key]))
        blames.set(alert.id, blame);
    }
    if (blames.size > 0) await changeAlerting(this.db, now, (apply) => apply({ type: 'blamed', blames }));
  }

  /** Works through the cases until the time is up, and returns what it has found. It never fails. */
  async #explainInTime<One extends Case>(cases: readonly One[], now: number): Promise<[One, Explanation][]> {
    // A query that outlasted its time may still be running, and more must not pile up behind it.
    if (cases.length === 0 || this.#isBusy) return [];
    const { waitMs = WAIT_MS, report } = this.options;
    const found: [One, Explanation][] = [];
    const over = new AbortController();
    const work = async (): Promise<void> => {
      this.#isBusy = true;
      for (const one of cases) {
        if (over.signal.aborted) break;
        await explain(this.db, one.server, one.trouble, now).then(
          (explanation) => found.push([one, explanation]),
          (cause: unknown) => report?.(new Error("an alert's cause could not be worked out", { cause })),
        );
      }
      this.#isBusy = false;
    };
    await Promise.race([work(), sleep(waitMs, undefined, { signal: over.signal }).catch(() => {})]);
    over.abort();
    return [...found];
  }
}
