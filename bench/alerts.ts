/** False pages and time to detect, for the product's detector beside a fixed rule. MONTHS sets the length, and ONLY picks cases. */
import { DAY, HOUR, SECOND } from '../lib/model/time';
import { nearestRank } from '../test/support/spans';
import { seeded } from './support/random';
import { SimulatedServer } from './support/simulated-server';

const monthsAt = (perMinute) => Number(process.env.MONTHS) || (perMinute > 60 ? 40 : 100);
const TRIALS = 200;
const CASES = { steady: {}, 'daily swings': { swings: true }, bursty: { bursty: true } };

function falsePages(setup, seed) {
  const server = new SimulatedServer(setup, seeded(seed));
  while (server.now < monthsAt(setup.perMinute) * 30 * DAY) server.step();
  return { own: server.pages, fixed: server.fixedRulePages };
}

/** Each trial is a new server, which learns for a day or more before its timeouts jump to 20%. */
function secondsToDetect(setup, seed) {
  const random = seeded(`${seed} detect`);
  const trials = Array.from({ length: TRIALS }, () => {
    const server = new SimulatedServer(setup, random);
    const learnedAt = DAY + random() * (setup.swings ? DAY : HOUR);
    while (server.now < learnedAt || server.firing || server.fixedRuleFires) server.step();
    const jumpAt = server.now;
    server.timeoutRate = 0.2;
    const first = (times) => ((times.find((at) => at > jumpAt) ?? Infinity) - jumpAt) / SECOND;
    const detected = () => ({
      own: first(server.pages.map(({ at }) => at)),
      fixed: first(server.fixedRulePages),
    });
    while (server.now < jumpAt + DAY && Object.values(detected()).includes(Infinity)) server.step();
    return detected();
  });
  const median = (key) =>
    nearestRank(
      trials.map((trial) => trial[key]),
      50,
    );
  return { own: median('own'), fixed: median('fixed') };
}

const rows = [];
for (const [name, traits] of Object.entries(CASES)) {
  for (const perMinute of [1, 10, 60, 600]) {
    const setup = { ...traits, perMinute };
    const seed = `${name} ${perMinute}`;
    if (!seed.match(process.env.ONLY ?? '')) continue;
    const [pages, seconds] = [falsePages(setup, seed), secondsToDetect(setup, seed)];
    rows.push({
      case: name,
      'calls/min': perMinute,
      'false pages/month': Number((pages.own.length / monthsAt(perMinute)).toFixed(2)),
      'median s to detect': seconds.own,
      'fixed rule: pages': Number((pages.fixed.length / monthsAt(perMinute)).toFixed(1)),
      'fixed rule: s': seconds.fixed,
    });
    console.error('Done:', ...Object.values(rows.at(-1)), ...new Set(pages.own.map(({ rule }) => rule)));
  }
}
console.table(rows);
