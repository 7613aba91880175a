import type { ServerName } from '../../model/names';
import type { silences } from '../../store/db/alert-schema';
import { isOpen } from '../detect/evidence';
import type { ServerAlert } from './alert';
import { matchesServer } from './server-pattern';

export type Silence = typeof silences.$inferSelect;

/** Until when every one of the rules is silenced on the server, if that is so. */
export function rulesSilencedUntil(
  rules: readonly string[],
  server: ServerName,
  all: readonly Silence[],
  now: number,
): number | null {
  const own = all.filter((silence) => silence.expiresAt > now && matchesServer(silence, server));
  const ends = rules.map((rule) =>
    Math.max(0, ...own.map((silence) => ((silence.rule ?? rule) === rule ? silence.expiresAt : 0))),
  );
  return ends.length > 0 && !ends.includes(0) ? Math.min(...ends) : null;
}

/** Until when every open finding is silenced, if that is so. */
export function silencedUntil(
  { alert, server }: ServerAlert,
  all: readonly Silence[],
  now: number,
): number | null {
  const rules = alert.findings.filter(isOpen).map(({ rule }) => rule);
  // A round that read the clock before a silence ended must not bring it back, or its end would page twice.
  return rulesSilencedUntil(rules, server, all, Math.max(now, alert.silenceEndedAt ?? 0));
}
