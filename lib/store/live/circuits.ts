import { z } from 'zod';
import { CIRCUIT_STATES } from '../../../protocol/conventions';
import { compareNames, groupBy, mapValues } from '../../model/collections';
import { each, maybeText, maybeTime, named, number, object, text } from '../../model/shapes';
import { iso } from '../../model/time';
import type { InstanceRow } from '../db/instance-schema';
import { type InstanceCount, sumOfCounts } from './instance-counts';

export const circuitSchema = object({
  ...each(text, 'instance', 'environment'),
  caller: maybeText.describe("Set if the breaker is in this caller's process."),
  tool: text.describe('`*` for a breaker of the whole server.'),
  state: z.enum([...CIRCUIT_STATES, 'unknown']),
  cause: maybeText,
  nextProbeAt: maybeTime.describe('From when an open circuit lets its next call through.'),
});
export type Circuit = z.infer<typeof circuitSchema>;

export const toolCircuitsSchema = named(
  'ToolCircuits',
  circuitSchema
    .omit({ instance: true, environment: true })
    .extend({
      instances: number.describe('How many instances are in that state.'),
      ofInstances: number,
    })
    .describe("One tool's circuits on all instances, with the worst of their states."),
);
export type ToolCircuits = z.infer<typeof toolCircuitsSchema>;

const WORST_FIRST: readonly Circuit['state'][] = ['open', 'half_open', 'unknown', 'closed'];
const rank = ({ state }: { state: Circuit['state'] }): number => WORST_FIRST.indexOf(state);

export const isRefusing = ({ state }: { state: Circuit['state'] }): boolean =>
  state === 'open' || state === 'half_open';

export function circuitsOf(instances: readonly InstanceRow[], environment: string): Circuit[] {
  return instances.flatMap(({ instance, caller, phase, arrivedAt, circuits }) =>
    circuits.map(({ tool, state, cause, probeInMs }): Circuit => {
      const nextProbeAt = probeInMs === null ? null : iso(arrivedAt + probeInMs);
      const circuit = { instance, caller, tool, environment, state, cause, nextProbeAt };
      return phase === 'silent' ? { ...circuit, state: 'unknown', cause: null, nextProbeAt: null } : circuit;
    }),
  );
}

/** One tool's circuits that are in one state. `cause` and `nextProbeAt` are of the one that probes first. */
export type CircuitCount = Pick<Circuit, 'caller' | 'tool' | 'state' | 'cause' | 'nextProbeAt'> & {
  count: number;
};

/** Sums up each tool's circuits, worst first. An instance that has had no call to a tool counts as closed. */
export function circuitsByTool(
  circuits: readonly CircuitCount[],
  all: readonly InstanceCount[],
): ToolCircuits[] {
  const instancesOf = mapValues(
    groupBy(all, ({ caller }) => caller),
    sumOfCounts,
  );
  const tools = Array.from(
    groupBy(circuits, (circuit) => `${circuit.caller}\n${circuit.tool}`).values(),
    (own): ToolCircuits => {
      const { caller, tool, state, cause, nextProbeAt, count } = own.reduce((a, b) =>
        rank(b) < rank(a) ? b : a,
      );
      // An instance can have begun between the two counts.
      const ofInstances = Math.max(count, instancesOf.get(caller) ?? 0);
      return {
        caller,
        tool,
        state,
        instances: state === 'closed' ? ofInstances : count,
        ofInstances,
        cause,
        nextProbeAt,
      };
    },
  );
  return tools.toSorted(
    (a, b) =>
      rank(a) - rank(b) || compareNames(a.tool, b.tool) || compareNames(a.caller ?? '', b.caller ?? ''),
  );
}
