import { budgetBurn } from '../../lib/alerts/rules/budget-burn';
import { PAIRS } from '../../lib/alerts/objectives/burn';
import { judge } from '../../lib/alerts/state/judge';

const MINUTE = 60_000;

function poisson(mean, random) {
  if (mean > 50)
    return Math.max(
      0,
      Math.round(mean + Math.sqrt(-2 * mean * Math.log(random())) * Math.cos(2 * Math.PI * random())),
    );
  let count = 0;
  for (let product = random(); product > Math.exp(-mean); product *= random()) count++;
  return count;
}

/** Runs the burn rule each minute on a server whose calls fail independently at `rate`. Returns its alerts a month. */
export function alertsAMonth({ perMinute, target, rate, months }, random) {
  const minutes = months * 30 * 1_440;
  // Running totals, so that a window is one subtraction.
  const [calls, bad] = [new Float64Array(minutes + 1), new Float64Array(minutes + 1)];
  const checks = [{ rule: budgetBurn, settings: budgetBurn.settings.defaults }];
  const fired = { critical: 0, warning: 0 };
  let [findings, endedAt] = [[], 0];
  for (let at = 1; at <= minutes; at++) {
    const failed = poisson(perMinute * rate, random);
    bad[at] = bad[at - 1] + failed;
    calls[at] = calls[at - 1] + failed + poisson(perMinute * (1 - rate), random);
    const inLast = (ms) => {
      const from = Math.max(0, at - ms / MINUTE);
      return { calls: calls[at] - calls[from], bad: bad[at] - bad[Math.max(from, endedAt)], slow: 0 };
    };
    const notBefore = endedAt * MINUTE;
    const pairs = PAIRS.map(({ shortMs, longMs }) => ({
      short: inLast(shortMs),
      long: inLast(longMs),
      notBefore,
    }));
    const burns = [{ key: 'one', target, underMs: null, days: 30, tool: null, pairs }];
    const [before] = findings;
    findings = judge(findings, { scopes: [], briefIncidents: [], notBefore, burns }, checks, at * MINUTE);
    const [finding] = findings;
    if (finding && finding.severity !== before?.severity) fired[finding.severity]++;
    if (finding?.clearedAt) [findings, endedAt] = [[], at];
  }
  return { pages: fired.critical / months, warnings: fired.warning / months };
}
