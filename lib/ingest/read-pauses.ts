import { ATTR } from '../../protocol/conventions';
import type { Pauses } from '../store/db/span-schema';
import type { Attributes } from './otlp/span';
import { milliseconds, withoutNulls } from './values';

/** Reads the parts of a call's time that were not the server's. Most calls have none. */
export function readPauses(attributes: Attributes): Pauses | undefined {
  const callerWaitMs = milliseconds(attributes, ATTR.callerWaitMs) || null;
  const frozenMs = milliseconds(attributes, ATTR.frozenMs) || null;
  return callerWaitMs || frozenMs ? withoutNulls({ callerWaitMs, frozenMs }) : undefined;
}
