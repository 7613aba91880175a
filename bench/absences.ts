/**
 * False pages from the rules about stopped servers and stopped traffic. It simulates only when calls come, and so covers
 * far more months than the benchmark of all rules. Each server is new, and is watched for a year. SERVERS says how many.
 */
import { isOpen } from '../lib/alerts/detect/evidence';
import { serverStopped } from '../lib/alerts/rules/server-stopped';
import { trafficStopped } from '../lib/alerts/rules/traffic-stopped';
import { checksFor } from '../lib/alerts/state/checks';
import { judge, spanOf } from '../lib/alerts/state/judge';
import { DAY, MINUTE, SECOND } from '../lib/model/time';
import { poisson, seeded } from './support/random';
import { PATTERNS, SimulatedSchedule } from './support/simulated-schedule';

const CHECKS = checksFor([], { name: 'any', environment: 'any' }, [serverStopped, trafficStopped]);
const SERVERS = Number(process.env.SERVERS) || 10;
const MONTHS = 12;
const STEP_MS = 20 * SECOND;

function pagesOfOneYear(traits, perMinute, random) {
  const schedule = new SimulatedSchedule(traits, random);
  const [pages, incidents, slices] = [[], [], []];
  let findings = [];
  for (let now = STEP_MS; now <= MONTHS * 30 * DAY; now += STEP_MS) {
    const calls = poisson((perMinute * schedule.step(now) * STEP_MS) / MINUTE, random);
    if (calls > 0) {
      schedule.record(now, calls);
      if (slices.unshift({ from: now - STEP_MS, to: now, calls, ok: calls, callerErrors: 0 }) > 20)
        slices.pop();
    }
    const [{ live, lifetimes }, traffic] = [schedule, schedule.trafficAt(now)];
    if (findings.length === 0 && live.stoppedAt === null && !traffic?.usual) continue;
    const notBefore = incidents.at(-1)?.resolvedAt ?? 0;
    const evidence = { scopes: [{ slices }], notBefore, live, traffic, uptime: { lifetimes, incidents } };
    const next = judge(findings, evidence, CHECKS, now);
    if (findings.length === 0 && next.length > 0) pages.push(now);
    findings = next;
    if (findings.length === 0 || findings.some(isOpen)) continue;
    incidents.push({ ...spanOf(findings, now), resolvedAt: now });
    findings = [];
  }
  return pages;
}

const rows = [];
for (const [name, traits] of Object.entries(PATTERNS)) {
  for (const perMinute of [1, 10, 600]) {
    const seed = `${name} ${perMinute}`;
    if (!seed.match(process.env.ONLY ?? '')) continue;
    const random = seeded(seed);
    const pages = Array.from({ length: SERVERS }, () => pagesOfOneYear(traits, perMinute, random)).flat();
    const early = pages.filter((at) => at < 7 * DAY).length;
    rows.push({
      case: name,
      'calls/min': perMinute,
      'false pages in the first week': Number((early / SERVERS).toFixed(2)),
      'false pages/month after it': Number(((pages.length - early) / SERVERS / MONTHS).toFixed(3)),
    });
    console.error('Done:', ...Object.values(rows.at(-1)));
  }
}
console.table(rows);
