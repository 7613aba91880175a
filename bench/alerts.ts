/**
 * False pages and time to detect, for all default rules beside a fixed rule. MONTHS sets the length, TRIALS the number of
 * outages, and ONLY picks cases. With OUTAGES set, it times the other kinds of outage instead.
 */
import { groupBy } from '../lib/model/collections';
import { DAY, floorTo, HOUR, SECOND } from '../lib/model/time';
import { nearestRank } from '../test/support/spans';
import { seeded } from './support/random';
import { PATTERNS } from './support/simulated-schedule';
import { SimulatedServer } from './support/simulated-server';

const monthsAt = (perMinute) => Number(process.env.MONTHS) || (perMinute > 60 ? 40 : 100);
const TRIALS = Number(process.env.TRIALS ?? 200);
const CASES = { ...PATTERNS, bursty: { bursty: true } };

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
  while (server.now < monthsAt(setup.perMinute) * 30 * DAY) server.step();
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
  const [pages, seconds] = [falsePages(setup, seed), secondsToDetect(setup, seed, 'timeouts')];
  const months = monthsAt(setup.perMinute);
  const byRule = groupBy(pages.own, ({ rule }) => rule);
  return {
    'false pages/month': Number((pages.own.length / months).toFixed(2)),
    'median s to detect': seconds.own,
    'fixed rule: pages': Number((pages.fixed.length / months).toFixed(1)),
    'fixed rule: s': seconds.fixed,
    'false pages by rule': Array.from(byRule, ([rule, own]) => `${own.length} ${rule}`).join(', '),
  };
}

const rows = [];
for (const [name, traits] of Object.entries(CASES)) {
  for (const perMinute of [1, 10, 60, 600]) {
    const seed = `${name} ${perMinute}`;
    if (!seed.match(process.env.ONLY ?? '')) continue;
    rows.push({ case: name, 'calls/min': perMinute, ...measure({ ...traits, perMinute }, seed) });
    console.error('Done:', ...Object.values(rows.at(-1)));
  }
}
console.table(rows);
