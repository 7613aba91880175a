import type { ServerName } from '../../model/names';
import type { Check, CommonSettings, Rule } from '../detect/rule';
import { RULES } from '../rules';
import { matchesServer, type ServerPattern } from './server-pattern';

/** One entry under `rules` in the configuration, or one made in the browser. Its rule gives it further keys. */
export interface RuleSetting extends ServerPattern, Partial<CommonSettings> {
  rule: string;
}

const exactness = ({ server, environment }: ServerPattern): number =>
  1_000 * server.replaceAll('*', '').length + environment.replaceAll('*', '').length;

const override = (settings: CommonSettings, given: RuleSetting): CommonSettings => ({
  ...settings,
  ...Object.fromEntries(
    Object.entries(given).filter(([key, value]) => key in settings && value !== undefined),
  ),
});

/** Where settings disagree, the one with the more exact pattern wins, and between equals the later one. */
export function checksFor(
  settings: readonly RuleSetting[],
  server: ServerName,
  rules: readonly Rule[] = RULES,
): Check[] {
  const matching = settings
    .filter((setting) => matchesServer(setting, server))
    .toSorted((a, b) => exactness(a) - exactness(b));
  const checks: Check[] = [];
  for (const rule of rules) {
    const own = matching.filter((setting) => setting.rule === rule.name);
    const { defaults } = rule.settings;
    if (defaults) checks.push({ rule, settings: own.reduce(override, defaults) });
    else for (const added of own) if (added.enabled) checks.push({ rule, settings: added as CommonSettings });
  }
  return checks;
}
