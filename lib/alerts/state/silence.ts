import type { silences } from '../../store/db/alert-schema';
import type { Routed } from '../deliver/route';
import { isOpen } from '../detect/evidence';
import { ruleNamed } from '../rules';
import { fleetSilent } from '../rules/fleet-silent';
import type { ServerAlert } from './alert';
import { routedAs } from './facts';
import { matchesServer } from './server-pattern';

export type Silence = typeof silences.$inferSelect;

/** An alert that stands for several servers is about the silence of each, and about its own server's other trouble. */
function troublesOf(rules: readonly string[], { name, standsFor }: Routed): { rule: string; name: string }[] {
  const own = rules.map((rule) => ({ rule, name }));
  if (!standsFor || !rules.includes(fleetSilent.name)) return own;
  return [
    ...standsFor.map((member) => ({ rule: fleetSilent.name, name: member })),
    ...own.filter(({ rule }) => ruleNamed(rule).status !== 'silent'),
  ];
}

/** Until when every one of the rules is silenced on the server, if that is so. */
export function rulesSilencedUntil(
  rules: readonly string[],
  server: Routed,
  all: readonly Silence[],
  now: number,
): number | null {
  const active = all.filter(({ expiresAt }) => expiresAt > now);
  const ends = troublesOf(rules, server).map(({ rule, name }) => {
    const own = active.filter(
      (silence) => (silence.rule ?? rule) === rule && matchesServer(silence, { ...server, name }),
    );
    return Math.max(0, ...own.map(({ expiresAt }) => expiresAt));
  });
  return ends.length > 0 && !ends.includes(0) ? Math.min(...ends) : null;
}

/** Until when every open finding is silenced, if that is so. */
export function silencedUntil(one: ServerAlert, all: readonly Silence[], now: number): number | null {
  const { alert } = one;
  const rules = alert.findings.filter(isOpen).map(({ rule }) => rule);
  // A round that read the clock before a silence ended must not bring it back, or its end would page twice.
  return rulesSilencedUntil(rules, routedAs(one), all, Math.max(now, alert.silenceEndedAt ?? 0));
}
