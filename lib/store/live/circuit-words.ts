import { WHOLE_SERVER } from '../../../protocol/conventions';
import { plural } from '../../model/format';
import type { Circuit, ToolCircuits } from './circuits';

/** The subject of a sentence such as "search is open". */
export function circuitName({ caller, tool }: Pick<Circuit, 'caller' | 'tool'>): string {
  if (caller !== null) return `${caller}’s circuit`;
  return tool === WHOLE_SERVER ? 'The server’s circuit' : tool;
}

/** A name that says by itself that it is a circuit’s. */
export const circuitTitle = (circuit: Pick<Circuit, 'caller' | 'tool'>): string =>
  circuit.tool === WHOLE_SERVER ? circuitName(circuit) : `The circuit of ${circuit.tool}`;

/** "open on 2 of 5 instances" */
export function describeCircuits({ state, instances, ofInstances }: ToolCircuits): string {
  return `${state.replace('_', '-')} on ${instances} of ${plural(ofInstances, 'instance')}`;
}
