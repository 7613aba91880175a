/** How the pages, the timeline and the audit record word an override. */
import type { HandCircuit } from '../../protocol/overrides';
import { formatCount, formatDuration, plural } from './format';

export interface OverrideChange {
  tool?: string | null;
  timeoutMs?: number | null;
  circuit?: HandCircuit | null;
}

/** "search: circuit held open", or "all tools: timeout 2 s" */
export function describeOverride({ tool, timeoutMs, circuit }: OverrideChange): string {
  const changes = [circuit && `circuit held ${circuit}`, timeoutMs && `timeout ${formatDuration(timeoutMs)}`];
  return `${tool ?? 'all tools'}: ${changes.filter(Boolean).join(', ')}`;
}

/** Each follows "the override". */
export const ENDING_WORDS = {
  expired: 'expired',
  undone: 'was undone',
  replaced: 'was replaced',
  server_removed: 'ended when its server was retired or merged',
};

/** "2 of 3 instances and 1 caller" */
export function describeControl({
  instances,
  ofInstances,
  callers,
}: Record<'instances' | 'ofInstances' | 'callers', number>): string {
  const own = `${formatCount(instances)} of ${plural(ofInstances, 'instance')}`;
  if (callers === 0) return own;
  return `${ofInstances > 0 ? `${own} and ` : ''}${plural(callers, 'caller')}`;
}
