/** Servers that report, stop and have a past, for the tests of outages in which nothing arrives. */
import { DAY, HOUR, MINUTE } from '../../lib/model/time';
import { group, heartbeat, many } from './spans';

export const beat = (end, extra) => heartbeat({ end, sequence: end, intervalMs: 15_000, with: extra });
export const STOPPED = { 'tailwatch.heartbeat.phase': 'stopped' };
export const from = (instance, spans, name = 'docs') =>
  group(spans, name, { 'service.instance.id': instance });
export const types = (pages) => pages.map(({ type }) => type.slice(6));

/** Calls every minute for which `isOn`, up to now. The last day and a half has `perMinute` of them, and earlier days one. */
export async function withPast(store, paging, { days, isOn = () => true, names = ['docs'], perMinute = 2 }) {
  const ends = Array.from({ length: days * 1_440 }, (_, at) => store.now - at * MINUTE).filter(isOn);
  const spans = () => ends.flatMap((end) => many(end > store.now - 1.5 * DAY ? perMinute : 1, { end }));
  for (const name of names) await paging.post(group(spans(), name));
  await paging.evaluate();
}
// The tests' clock starts on a Thursday, at 12:30.
const hourOf = (time) => (time % DAY) / HOUR;
export const between = (first, last) => (time) => hourOf(time) >= first && hourOf(time) < last;

export const BUSY = { days: 1.2, isOn: between(8, 17), perMinute: 10 };

export const namesOf = (count) => Array.from({ length: count }, (_, at) => `s${String(at).padStart(3, '0')}`);
/** The first two servers are at work, and so are missed before the others' heartbeats are due. */
export const beats = (names) => (end) =>
  names.map((name, at) =>
    group([heartbeat({ end, sequence: end, intervalMs: at < 2 ? 1_000 : 15_000 })], name),
  );
