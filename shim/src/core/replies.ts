import { META, type Outcome, TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { RPC } from '../../../protocol/rpc-codes.js';
import { scrub } from '../../../protocol/scrub.js';
import { inWords } from '../duration.js';
import type { Refusal } from './circuits.js';
import { type Message, ownReply } from './messages.js';
import { blamesRequest, messageOf, upstreamLabel, upstreamOf } from './upstream.js';

/** It has no `structuredContent`, since a 1.x client checks even an error's against the output schema. */
export type ToolErrorResult = {
  content: { type: 'text'; text: string }[];
  isError: true;
  _meta: Record<string, unknown>;
};

export function errorResult(text: string, meta: Record<string, unknown>): ToolErrorResult {
  return { content: [{ type: 'text', text }], isError: true, _meta: meta };
}

export function timeoutReply(tool: string, timeoutMs: number, outcome: Outcome): ToolErrorResult {
  return errorResult(
    `Tool "${tool}" timed out after ${inWords(timeoutMs)} and was told to stop. Some of its work may have ` +
      'taken effect, so check before repeating a change. Try a smaller request, or continue without this tool.',
    { [META.outcome]: outcome, [META.timeoutMs]: timeoutMs },
  );
}

export function unansweredReply(tool: string, waitedMs: number): ToolErrorResult {
  return errorResult(
    `Tool "${tool}" asked for input, had no answer within ${inWords(waitedMs)}, and was told to stop. ` +
      'The tool itself is working. Call it again when the user is ready to answer.',
    { [META.outcome]: 'cancelled' },
  );
}

/** `what` names the tool or server, as in `Tool "search"`. */
export function unavailableReply(what: string, { retryInMs, probing, byHand }: Refusal): ToolErrorResult {
  const meta = { [META.outcome]: 'rejected', [META.retryAfterMs]: Math.ceil(retryInMs) };
  if (byHand)
    return errorResult(
      `${what} has been turned off by its operators for up to ${Math.ceil(retryInMs / 60_000)} min. ` +
        'This call did not run. Continue without it, or tell the user that it is unavailable for now.',
      { ...meta, [META.override]: true },
    );
  const span = `${probing ? 'up to ' : ''}${Math.ceil(retryInMs / 1_000)} s`;
  return errorResult(
    `${what} is unavailable for ${span} because its recent calls failed. This call did not run. ` +
      `Continue without it, or try again in ${span}.`,
    meta,
  );
}

function nextStep(status: number | undefined): string {
  if (status === undefined) return '';
  if (status === 429) return 'The service is limiting requests: wait before trying again.';
  if ([401, 402, 403].includes(status)) return 'Trying again will not help: tell the user.';
  if (blamesRequest(status)) return 'The same request will fail again: change it first.';
  return 'The service behind this tool failed: try again later, or continue without it.';
}

/**
 * Turns an exception, or a failed `fetch` response, into a result that a model can act on, such as
 * "HTTP 402 insufficient_credits". It holds no stack trace or credential, and the breaker still sees the status.
 */
export function toToolError(error: unknown): ToolErrorResult {
  const upstream = upstreamOf(error);
  const label = upstreamLabel(upstream);
  const message = scrub(messageOf(error));
  const parts = message.includes(label) ? [message] : label.includes(message) ? [label] : [label, message];
  const summary = parts.join(': ') || 'The tool failed and gave no reason';
  const step = nextStep(upstream.status);
  const text = step ? `${summary.replace(/\.$/, '')}. ${step}` : summary;
  return errorResult(text, { [META.error]: upstream });
}

/** The reply to a request that the server behind a proxy could not be made to answer. */
export function failureReply(request: Message, error: unknown): Message {
  const result = toToolError(error);
  // A caller that asked for a task would refuse any other result.
  if (request.method === TOOL_CALL && !field(request.params, 'task')) return ownReply(request, result);
  return {
    jsonrpc: '2.0',
    id: request.id,
    error: { code: RPC.serverError, message: result.content[0]?.text },
  };
}
