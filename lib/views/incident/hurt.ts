/** Whom an incident hurt. */
import type { z } from 'zod';
import { badFilter, type Symptom } from '../../alerts/cause/symptom';
import { compareNames, groupBy } from '../../model/collections';
import { valueOf } from '../../model/histogram';
import { NOT_REPORTED } from '../../model/names';
import { each, number, object, text } from '../../model/shapes';
import { type AlikeCalls, countPassing } from '../../store/calls/groups';

const NAMED_CLIENTS = 5;

export const hurtSchema = object({
  clients: object({
    client: text,
    ...each(number, 'bad', 'calls'),
    waitedMs: number.describe('How long it waited for those bad calls, in all.'),
  })
    .array()
    .describe('The five that waited longest.'),
  count: number.describe('How many clients had a bad call.'),
});
export type Hurt = z.infer<typeof hurtSchema>;

export function hurtIn(all: readonly AlikeCalls[], symptom: Symptom): Hurt {
  const filter = badFilter(symptom);
  const clients = Array.from(groupBy(all, ({ client }) => client?.toLowerCase()).values(), (own) => {
    const client = {
      client: own.map((one) => one.client ?? NOT_REPORTED).toSorted()[0]!,
      bad: 0,
      calls: 0,
      waitedMs: 0,
    };
    for (const alike of own) {
      const bad = countPassing(alike, filter);
      client.calls += alike.calls;
      client.bad += bad;
      if (bad > 0)
        alike.durations.forEach(
          (count, bin) => valueOf(bin) >= (filter.minMs ?? 0) && (client.waitedMs += count * valueOf(bin)),
        );
    }
    return { ...client, waitedMs: Math.round(client.waitedMs) };
  })
    .filter(({ bad }) => bad > 0)
    .toSorted((a, b) => b.waitedMs - a.waitedMs || b.bad - a.bad || compareNames(a.client, b.client));
  return { clients: clients.slice(0, NAMED_CLIENTS), count: clients.length };
}
