import { type CircuitState, WHOLE_SERVER } from '../../../protocol/conventions';
import { plural } from '../../model/format';
import { groupBy } from '../../model/group-by';
import { iso } from '../../model/time';
import type { InstanceRow } from '../db/schema';

export interface Circuit {
  instance: string;
  /** Set if the breaker is in this caller's process. */
  caller: string | null;
  /** `*` for a breaker of the whole server. */
  tool: string;
  environment: string;
  state: CircuitState | 'unknown';
  cause: string | null;
  /** From when an open circuit lets its next call through. */
  nextProbeAt: string | null;
}

/** One tool's circuits on all instances. */
export interface ToolCircuits {
  caller: string | null;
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
  return instances.flatMap(({ instance, caller, phase, arrivedAt, circuits }) =>
    circuits.map(({ tool, state, cause, probeInMs }): Circuit => {
      if (phase === 'silent')
        return { instance, caller, tool, environment, state: 'unknown', cause: null, nextProbeAt: null };
      return {
        instance,
        caller,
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
export function circuitsByTool(circuits: readonly Circuit[], all: readonly InstanceRow[]): ToolCircuits[] {
  const tools = Array.from(
    groupBy(circuits, (circuit) => `${circuit.caller}\n${circuit.tool}`),
    ([, own]): ToolCircuits => {
      const sorted = own.toSorted(
        (a, b) => rank(a) - rank(b) || (a.nextProbeAt ?? '').localeCompare(b.nextProbeAt ?? ''),
      );
      const { caller, tool, state, cause, nextProbeAt } = sorted[0]!;
      const ofInstances = all.filter((instance) => instance.caller === caller).length;
      const instances =
        state === 'closed' ? ofInstances : own.filter((circuit) => circuit.state === state).length;
      return { caller, tool, state, instances, ofInstances, cause, nextProbeAt };
    },
  );
  return tools.toSorted((a, b) => rank(a) - rank(b) || a.tool.localeCompare(b.tool));
}

/** What stands before "is open". */
export function circuitName({ caller, tool }: Pick<Circuit, 'caller' | 'tool'>): string {
  if (caller !== null) return `${caller}’s circuit`;
  return tool === WHOLE_SERVER ? 'The server’s circuit' : tool;
}

/** The same, to stand alone. */
export const circuitTitle = (circuit: Pick<Circuit, 'caller' | 'tool'>): string =>
  circuit.tool === WHOLE_SERVER ? circuitName(circuit) : `The circuit of ${circuit.tool}`;

/** "open on 2 of 5 instances" */
export function describeCircuits({ state, instances, ofInstances }: ToolCircuits): string {
  return `${state.replace('_', '-')} on ${instances} of ${plural(ofInstances, 'instance')}`;
}
