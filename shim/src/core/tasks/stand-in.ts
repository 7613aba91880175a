/**
 * A caller that asks for a legacy task accepts nothing but a task. So a refusal or a timeout of its call becomes a
 * task that has already failed, whose result is the usual reply. Whoever made that task answers the requests about it.
 */
import { randomBytes } from 'node:crypto';
import { META } from '../../../../protocol/conventions.js';
import { field, textField } from '../../../../protocol/fields.js';
import { RPC } from '../../../../protocol/rpc-codes.js';
import { limitSize } from '../../collections.js';
import { processWide } from '../../process-wide.js';
import type { Message } from '../messages.js';
import { errorResult } from '../replies.js';
import type { RequestFacts } from '../request.js';
import { TASK_METHOD, taskIdOf, withRelatedTask, writeCreatedTask, writeTask } from '../task-protocol.js';

type Side = RequestFacts['side'];
type StandIn = { result: unknown; at: number };

const MAX_REMEMBERED = 1_000;

// SDK 1.x tells its caller only that the task of this id failed, so the id says why.
const KINDS = {
  unavailable: { outcome: 'rejected', text: 'The tool is unavailable because its circuit is open.' },
  'timed-out': { outcome: 'timeout', text: 'The tool timed out before it had started its task.' },
  unreachable: { outcome: undefined, text: 'The server did not answer the call.' },
};
const ID = /^tailwatch-(server|proxy|client)-(unavailable|timed-out|unreachable)-[\da-f]{16}$/;

const standIns = processWide('stand-in tasks', () => new Map<string, StandIn>());

function snapshotOf(taskId: string, { result, at }: StandIn): Parameters<typeof writeTask>[1] {
  const statusMessage = textField(result, 'content', '0', 'text');
  return { taskId, status: 'failed', statusMessage, createdAt: at, updatedAt: at };
}

/** Adds a failed task to a result that the shim gave in a tool's place. Any other result passes as it is. */
export function withStandIn(result: unknown, side: Side): unknown {
  if (field(result, 'isError') !== true || field(result, 'task')) return result;
  const outcome = field(result, '_meta', META.outcome);
  if (!outcome && !field(result, '_meta', META.error)) return result;
  const kind = outcome === 'rejected' ? 'unavailable' : outcome ? 'timed-out' : 'unreachable';
  const taskId = `tailwatch-${side}-${kind}-${randomBytes(8).toString('hex')}`;
  const standIn = { result, at: Date.now() };
  limitSize(standIns.set(taskId, standIn), MAX_REMEMBERED);
  return { ...(result as object), ...writeCreatedTask('legacy', snapshotOf(taskId, standIn)) };
}

export const isStandIn = (taskId: string): boolean => ID.test(taskId);

/** Answers a request about a task that this side made up, in this process or in another instance. */
export function answerForStandIn(
  request: Message,
  side: Side,
): Pick<Message, 'result' | 'error'> | undefined {
  const taskId = taskIdOf(request.method, request.params);
  const [, maker, kind] = (taskId && ID.exec(taskId)) || [];
  if (!taskId || maker !== side) return undefined;
  const { outcome, text } = KINDS[kind as keyof typeof KINDS];
  const standIn = standIns.get(taskId) ?? {
    result: errorResult(`${text} Continue without it, or try again later.`, { [META.outcome]: outcome }),
    at: Date.now(),
  };
  if (request.method === TASK_METHOD.get) return { result: writeTask('legacy', snapshotOf(taskId, standIn)) };
  if (request.method === TASK_METHOD.result) return { result: withRelatedTask(standIn.result, taskId) };
  return { error: { code: RPC.invalidParams, message: 'The task has already failed' } };
}
