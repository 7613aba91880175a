/**
 * False pages and time to detect, for all default rules beside a fixed rule. MONTHS sets the length, TRIALS the number of
 * outages, ONLY picks cases and RULES picks rules. With OUTAGES set, it times the other kinds of outage instead.
 */
import { RULES } from '../lib/alerts/rules';
import { timeoutSpike } from '../lib/alerts/rules/timeout-spike';
import { groupBy } from '../lib/model/collections';
import { DAY, floorTo, HOUR, SECOND } from '../lib/model/time';
import { nearestRank } from '../test/support/spans';
import { seeded } from './support/random';
import { PATTERNS } from './support/simulated-schedule';
import { SimulatedServer } from './support/simulated-server';

// A busier server takes longer to simulate.
const MONTHS_AT = { 1: 8, 10: 8, 60: 3, 600: 1.25 };
const monthsAt = (perMinute) => Number(process.env.MONTHS) || MONTHS_AT[perMinute];
const TRIALS = Number(process.env.TRIALS ?? 101);
const rules = RULES.filter(({ name }) => name.match(process.env.RULES ?? ''));
const CASES = { ...PATTERNS, bursty: { bursty: true } };
const ALSO_BUSY = ['steady', 'daily swings', 'bursty'];

const OUTAGES = {
  timeouts: (server) => (server.timeoutRate = 0.2),
  'renamed argument'(server) {
    server.schedule.deploy = { at: server.now, version: 'broken' };
    server.callers.brokenTool = 'search';
  },
  shutdown: (server) => (server.schedule.outage = 'shutdown'),
  'no calls': (server) => (server.schedule.outage = 'no calls'),
};

function falsePages(setup, seed) {
  const server = new SimulatedServer(setup, seeded(seed));
  for (const end = monthsAt(setup.perMinute) * 30 * DAY; server.now < end;) server.step();
  return { own: server.pages, fixed: server.fixedRulePages };
}

/** A random moment of a new server's second day at which it is being called. */
function timeOfOutage({ office, batch, swings }, random) {
  if (office) return DAY + (10 + 5 * random()) * HOUR;
  if (batch) return DAY + (2.25 + random()) * HOUR;
  return DAY + floorTo(random() * (swings ? DAY : HOUR), SECOND);
}

/** Each trial is a new server, which learns for a day or more before its outage. One that is not paged in 3 h is missed. */
function secondsToDetect(setup, seed, outage) {
  const random = seeded(`${seed} detect`);
  const trials = Array.from({ length: TRIALS }, () => {
    const server = new SimulatedServer(setup, random);
    const learnedAt = timeOfOutage(setup, random);
    while (server.now < learnedAt || server.firing || server.fixedRuleFires) server.step();
    const jumpAt = server.now;
    OUTAGES[outage](server);
    const first = (times) => ((times.find((at) => at > jumpAt) ?? Infinity) - jumpAt) / SECOND;
    const detected = () => ({
      own: first(server.pages.map(({ at }) => at)),
      fixed: outage === 'timeouts' ? first(server.fixedRulePages) : 0,
    });
    while (server.now < jumpAt + 3 * HOUR && Object.values(detected()).includes(Infinity)) server.step();
    return detected();
  });
  const median = (key) =>
    nearestRank(
      trials.map((trial) => trial[key]),
      50,
    );
  return { own: median('own'), fixed: median('fixed') };
}

function measure(setup, seed) {
  if (process.env.OUTAGES)
    return Object.fromEntries(
      Object.keys(OUTAGES)
        .slice(1)
        .map((outage) => [`${outage}: s`, secondsToDetect(setup, seed, outage).own]),
    );
  const pages = falsePages(setup, seed);
  const seconds = secondsToDetect({ ...setup, rules: [timeoutSpike] }, seed, 'timeouts');
  const months = monthsAt(setup.perMinute);
  const later = pages.own.filter(({ at }) => at > 7 * DAY);
  const byRule = groupBy(later, ({ rule }) => rule);
  return {
    'false pages in the first week': pages.own.length - later.length,
    'a month after it': Number((later.length / (months - 7 / 30)).toFixed(2)),
    'median s to detect': seconds.own,
    'fixed rule: pages': Number((pages.fixed.length / months).toFixed(1)),
    'fixed rule: s': seconds.fixed,
    'later false pages by rule': Array.from(byRule, ([rule, own]) => `${own.length} ${rule}`).join(', '),
  };
}

const rows = [];
for (const [name, traits] of Object.entries(CASES)) {
  for (const perMinute of [1, 10, 60, ...(ALSO_BUSY.includes(name) ? [600] : [])]) {
    const seed = `${name} ${perMinute}`;
    if (!seed.match(process.env.ONLY ?? '')) continue;
    rows.push({ case: name, 'calls/min': perMinute, ...measure({ ...traits, perMinute, rules }, seed) });
    console.error('Done:', ...Object.values(rows.at(-1)));
  }
}
console.table(rows);
