/** Keeps alerts' causes up to date. A cause that cannot be found in time, or at all, holds up no page. */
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
import { TimeLimit } from './time-limit';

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
  // These are apart, so that a slow look at an old alert costs a new one nothing.
  readonly #firstLooks: TimeLimit<Case, Explanation>;
  readonly #laterLooks: TimeLimit<Case & { trouble: Alert }, Explanation>;

  constructor(
    private readonly db: Db,
    { waitMs = WAIT_MS, report }: ExplainerOptions,
  ) {
    const fail = (cause: unknown): void =>
      report?.(new Error("an alert's cause could not be worked out", { cause }));
    this.#firstLooks = new TimeLimit(waitMs, fail);
    this.#laterLooks = new TimeLimit(waitMs, fail);
  }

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
    // A result that missed its own round may be about an alert that has ended since.
    const found = (await this.#firstLooks.run(cases, this.#explaining(now))).filter(([one]) =>
      cases.includes(one),
    );
    return { troubled, blames: new Map(found.map(([{ server }, one]) => [server.id, blameOf(one)])) };
  }

  /** Looks again at the alerts that are due, the longest waiting first, and stores what has changed. */
  async afterRound(alerts: readonly ServerAlert[], now: number): Promise<void> {
    const looked = this.#looked;
    for (const [id, { at }] of looked) if (at < now - FORGET_AFTER_MS) looked.delete(id);
    const blames = new Map<string, Blame>();
    const note = ([{ trouble: alert }, explanation]: [{ trouble: Alert }, Explanation]): void => {
      const blame = blameOf(explanation);
      const least = explanation.isWhole ? AGAIN_MS.least : AGAIN_MS.ifSampled;
      const againAt = now + Math.min(AGAIN_MS.most, Math.max(least, (now - alert.firedAt) / 10));
      looked.set(alert.id, { at: now, againAt, outline: outlineOf({ ...alert, ...blame }) });
      if ((['cause', 'version', 'since'] as const).some((key) => alert[key] !== blame[key]))
        blames.set(alert.id, blame);
    };
    // Late results go first, or a database that is always too slow would be asked about the same alert for ever.
    this.#laterLooks.takeResults().forEach(note);

    const isDue = ({ alert }: ServerAlert): boolean => {
      const last = looked.get(alert.id);
      return (
        now < alert.since + LONGEST_MS &&
        !blames.has(alert.id) &&
        (last?.outline !== outlineOf(alert) || now >= last.againAt)
      );
    };
    const lookedAt = ({ alert }: ServerAlert): number => looked.get(alert.id)?.at ?? 0;
    const cases = alerts
      .filter(isDue)
      .toSorted((a, b) => lookedAt(a) - lookedAt(b))
      .map(({ alert, server }) => ({ server: { ...server, id: alert.serverId }, trouble: alert }));

    (await this.#laterLooks.run(cases, this.#explaining(now))).forEach(note);
    if (blames.size > 0) await changeAlerting(this.db, now, (apply) => apply({ type: 'blamed', blames }));
  }

  #explaining(now: number): (one: Case) => Promise<Explanation> {
    return ({ server, trouble }) => explain(this.db, server, trouble, now);
  }
}
