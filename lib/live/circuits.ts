import type { CircuitState } from '../../shim/src/conventions';
import type { InstanceRow } from '../db/schema';
import { plural } from '../format';
import { groupBy } from '../group-by';
import { iso } from '../time';

export interface Circuit {
  instance: string;
  tool: string;
  environment: string;
  state: CircuitState | 'unknown';
  cause: string | null;
  /** From when an open circuit lets its next call through. */
  nextProbeAt: string | null;
}

/** One tool's circuits on all instances. */
export interface ToolCircuits {
  tool: string;
  /** The worst of them. */
  state: Circuit['state'];
  /** How many instances are in that state. */
  instances: number;
  ofInstances: number;
  cause: string | null;
  nextProbeAt: string | null;
}

const WORST_FIRST: readonly Circuit['state'][] = ['open', 'half_open', 'unknown', 'closed'];
const rank = ({ state }: { state: Circuit['state'] }): number => WORST_FIRST.indexOf(state);

export const isRefusing = ({ state }: { state: Circuit['state'] }): boolean =>
  state === 'open' || state === 'half_open';

export function circuitsOf(instances: readonly InstanceRow[], environment: string): Circuit[] {
  return instances.flatMap(({ instance, phase, arrivedAt, circuits }) =>
    circuits.map(({ tool, state, cause, probeInMs }): Circuit => {
      if (phase === 'silent')
        return { instance, tool, environment, state: 'unknown', cause: null, nextProbeAt: null };
      return {
        instance,
        tool,
        environment,
        state,
        cause,
        nextProbeAt: probeInMs === null ? null : iso(arrivedAt + probeInMs),
      };
    }),
  );
}

/** Worst first. An instance that has not yet been asked for a tool has its circuit closed. */
export function circuitsByTool(circuits: readonly Circuit[], ofInstances: number): ToolCircuits[] {
  const tools = Array.from(
    groupBy(circuits, (circuit) => circuit.tool),
    ([tool, own]): ToolCircuits => {
      const sorted = own.toSorted(
        (a, b) => rank(a) - rank(b) || (a.nextProbeAt ?? '').localeCompare(b.nextProbeAt ?? ''),
      );
      const { state, cause, nextProbeAt } = sorted[0]!;
      const instances =
        state === 'closed' ? ofInstances : own.filter((circuit) => circuit.state === state).length;
      return { tool, state, instances, ofInstances, cause, nextProbeAt };
    },
  );
  return tools.toSorted((a, b) => rank(a) - rank(b) || a.tool.localeCompare(b.tool));
}

/** "open on 2 of 5 instances" */
export function describeCircuits({ state, instances, ofInstances }: ToolCircuits): string {
  return `${state.replace('_', '-')} on ${instances} of ${plural(ofInstances, 'instance')}`;
}
