import { groupBy } from '../../model/collections';
import type { ServerName } from '../../model/names';
import type { Check, CommonSettings, Rule } from '../detect/rule';
import { ruleNamed, RULES } from '../rules';
import { byExactness, matchesServer, type ServerPattern } from './server-pattern';

/** One entry under `rules` in the configuration, or one made in the browser. Its rule gives it further keys. */
export interface RuleSetting extends ServerPattern, Partial<CommonSettings> {
  rule: string;
}

const override = (settings: CommonSettings, given: RuleSetting): CommonSettings => ({
  ...settings,
  ...Object.fromEntries(
    Object.entries(given).filter(([key, value]) => key in settings && value !== undefined),
  ),
});

const matching = <Setting extends RuleSetting>(settings: readonly Setting[], server: ServerName): Setting[] =>
  settings.filter((setting) => matchesServer(setting, server)).toSorted(byExactness(server));

/**
 * Of the added settings that watch the same thing, those with the most exact pattern run, so that one pattern can
 * have a warning and a critical limit. Of two that are the same check, the later one counts.
 */
function winners(
  rule: Rule,
  own: readonly RuleSetting[],
  server: ServerName,
): (RuleSetting & CommonSettings)[] {
  const added = own as readonly (RuleSetting & CommonSettings)[];
  const rivals = [...groupBy(added, (one) => rule.subjectOf?.(one)).values()];
  const best = rivals.flatMap((all) => all.filter((one) => byExactness(server)(one, all.at(-1)!) === 0));
  return [...new Map(best.map((one) => [rule.keyOf?.(one), one])).values()];
}

/** Where settings disagree, the one with the more exact pattern wins, and between equals the later one. */
export function checksFor(
  settings: readonly RuleSetting[],
  server: ServerName,
  rules: readonly Rule[] = RULES,
): Check[] {
  const all = matching(settings, server);
  return rules.flatMap((rule) => {
    const own = all.filter((setting) => setting.rule === rule.name);
    const { defaults } = rule.settings;
    if (defaults) return { rule, settings: own.reduce(override, defaults) };
    return winners(rule, own, server).flatMap((added) => (added.enabled ? { rule, settings: added } : []));
  });
}

/** `checksFor` a whole fleet, most of whose servers match no setting and so share the defaults. */
export function checksByServer(
  settings: readonly RuleSetting[],
  rules: readonly Rule[] = RULES,
): (server: ServerName) => Check[] {
  let defaults: Check[] | undefined;
  return (server) =>
    settings.some((setting) => matchesServer(setting, server))
      ? checksFor(settings, server, rules)
      : (defaults ??= checksFor([], server, rules));
}

/** The setting that wins over this one on a server that both match, in whole or in one of its keys. */
export function overruledBy(
  setting: RuleSetting,
  settings: readonly RuleSetting[],
  server: ServerName,
): RuleSetting | undefined {
  const rule = ruleNamed(setting.rule);
  const own = matching(settings, server).filter((one) => one.rule === rule.name);
  const later = own.slice(own.indexOf(setting) + 1);
  const { defaults } = rule.settings;
  if (defaults) {
    const [alone, together] = [override(defaults, setting), own.reduce(override, defaults)];
    const lost = (Object.keys(defaults) as (keyof CommonSettings)[]).filter(
      (key) => setting[key] !== undefined && alone[key] !== together[key],
    );
    return later.findLast(
      (one) => lost.some((key) => one[key] !== undefined) || (one.enabled === false && !together.enabled),
    );
  }
  const added = setting as RuleSetting & CommonSettings;
  const best = winners(rule, own, server);
  return best.includes(added)
    ? undefined
    : best.findLast((one) => rule.subjectOf?.(one) === rule.subjectOf?.(added));
}
