/**
 * What the SDKs' own error messages mean. Most SDKs report a caller's mistake, a broken result and a crash in the
 * same shape, so wording is the last resort of `readOutcome`. outcome.test.ts has real examples.
 */

export type Meaning =
  | 'unknown_tool'
  | 'bad_arguments'
  | 'unknown_resource_or_prompt'
  /** The tool needs something of the client, such as tasks or elicitation. */
  | 'missing_capability'
  | 'broken_result'
  | 'tool_timeout'
  /** The handler raised an exception, and did not choose to return an error. */
  | 'exception'
  | 'own_timeout'
  | 'own_abort'
  | 'connection_closed';

export interface Wording {
  means: Meaning;
  /** It is matched from the start of the message, after any lead-ins. A group named `status` is an HTTP status. */
  text: RegExp;
  /** A client says this about its own request. From a server, the same words are about something that its tool did. */
  byClient?: true;
  /** The SDK says this before it enters the handler. From a handler, the same words are about another call. */
  beforeHandler?: true;
  /** The HTTP status that the words stand for. */
  status?: number;
}

const refusal = (means: Meaning, text: RegExp): Wording => ({ means, text, beforeHandler: true });
const own = (means: Meaning, text: RegExp): Wording => ({ means, text, byClient: true });
const says = (means: Meaning, text: RegExp, status?: number): Wording => ({ means, text, status });

/** The first row that fits is used. */
const WORDINGS: readonly Wording[] = [
  // TypeScript 1 and 2, and Python's low-level server, on which both FastMCPs are built.
  says('broken_result', /^Output validation error: /),
  refusal('bad_arguments', /^Input validation error: /),

  // TypeScript servers. Early versions of SDK 1 lack the two beginnings above.
  says('broken_result', /^Invalid (?:tools\/call|task creation) result/),
  says('broken_result', /^Invalid structured content for tool |^Tool \S+ has an output schema but /),
  refusal('bad_arguments', /^Invalid arguments for tool /),
  refusal('unknown_tool', /^Tool \S+ not found$/),
  says('missing_capability', /^Missing required client capabilities: /),
  says(
    'missing_capability',
    /^.{1,200} requires (?:a \S+ request that declares|the request to declare) the "\S+" extension/,
  ),
  // TypeScript clients. SDK 1 gives a caller's abort the code of a timeout.
  says('broken_result', /^Structured content does not match the tool's output schema/),
  says('broken_result', /^Failed to validate structured content: |^Invalid result for tools\/call: /),
  own('own_timeout', /^(?:[\w.]+: )?(?:Maximum total timeout|The operation was aborted due to timeout)/),
  own('own_abort', /^AbortError/),

  // TypeScript and Python.
  own('own_timeout', /^(?:[\w.]+: )?Request (?:'[^']*' )?timed out/i),
  own('connection_closed', /^Connection closed/),
  says('missing_capability', /^Client does not support (?:sampling|listing roots|(?:\S+ )?elicitation)/),

  // Python's `mcp`. "Unknown tool" is also C#'s wording, and what most low-level servers write by hand.
  refusal('unknown_tool', /^Unknown tool\b/i),
  refusal('unknown_resource_or_prompt', /^Unknown (?:resource|prompt): /),
  says('missing_capability', /^(?:This tool|Tool '.{1,200}') (?:requires|does not support) task-augmented /),
  says('missing_capability', /^(?:Sampling|Elicitation|List roots) not supported$/),
  says('broken_result', /^Unexpected return type from tool: |^Handler returned an invalid result$/),
  says('broken_result', /^Invalid structured content returned by tool /),
  own('own_timeout', /^Timed out while waiting for response/),
  // Its own FastMCP names the models of arguments and results after the function, and a class has a capital.
  refusal('bad_arguments', /^\d+ validation errors? for [^A-Z\s]\S*Arguments\n/),
  refusal('bad_arguments', /^Error executing tool (\S+): \d+ validation errors? for \1Arguments\n/),
  says('broken_result', /^\d+ validation errors? for [^A-Z\s]\S*Output\n/),

  // The package `fastmcp`.
  refusal('bad_arguments', /^\d+ validation errors? for call\[/),
  says('tool_timeout', /^Tool '.{1,200}' execution timed out after [\d.]+s$/),
  says('exception', /^Rate limited by upstream API, please retry later$/, 429),
  says('exception', /^Upstream request timed out, please retry$/),

  // Exceptions of pydantic, httpx and requests, which are known even where an SDK does not mark exceptions.
  says('exception', /^\d+ validation errors? for /),
  says('exception', /^(?:Client|Server) error '(?<status>[45]\d\d) |^All connection attempts failed$/),
  says('exception', /^(?<status>[45]\d\d) (?:Client|Server) Error: /),
  // `fastmcp` begins so for any exception but a `ToolError`, and says no more if it masks errors.
  says('exception', /^Error calling tool '[^']*'(?:$|: )/),

  // Go's SDK, and mcp-go.
  refusal('bad_arguments', /^validating "arguments": |^input schema validation failed: /),
  says('broken_result', /^(?:validating tool output|marshaling output|output schema validation failed): /),

  // Java.
  refusal('bad_arguments', /^Tool \(\S+\) input validation failed: /),
  says('broken_result', /^Tool \(\S+\) output validation failed: |^Response missing structured content /),
  says('broken_result', /^Tool call result validation failed: /),

  // C# has no row for "An error occurred invoking", which it says of bad arguments and of crashes alike.
];

/**
 * What is put in front of another message by TypeScript 1, by either FastMCP, by `fastmcp`'s error middleware, and
 * by tracers that begin with the exception's class.
 */
const LEAD_IN =
  /^(?:MCP error (?<code>-?\d+)|Error calling tool '[^']*'|Error executing tool \S+|Invalid params|Internal error|Not found|Request timeout|Permission denied|[\w.]*(?:Mcp|MCP|Sdk|Protocol)Error|Error): /;
const MAX_LEAD_INS = 5;
const SCANNED_LENGTH = 600;

/** `fastmcp` can mask a tool's timeout in its message, but the traceback in its span still has the cause. */
const TIMEOUT_IN_TRACEBACK = /^[\w.]+Error: Tool '.{1,200}' execution timed out after [\d.]+s$/m;
export const tracebackShowsTimeout = (traceback: string): boolean => TIMEOUT_IN_TRACEBACK.test(traceback);

/** MCP's -32002 is a resource that does not exist. In Ethereum's JSON-RPC, which some servers follow, it is one that is down. */
export const saysUnavailable = (message: string): boolean =>
  /unavailable|not available|timed out|timeout/i.test(message.slice(0, SCANNED_LENGTH));

export interface Worded {
  wording?: Wording;
  /** The JSON-RPC code that TypeScript 1 quotes when it turns an error into text. */
  code?: number;
  status?: number;
}

/** Finds the first row that `applies` and fits the message, with or without its lead-ins. */
export function findWording(message: string, applies: (wording: Wording) => boolean): Worded {
  const texts = [message.slice(0, SCANNED_LENGTH)];
  let code: number | undefined;
  for (let lead; texts.length <= MAX_LEAD_INS && (lead = LEAD_IN.exec(texts.at(-1)!));) {
    if (lead.groups?.code) code ??= Number(lead.groups.code);
    texts.push(texts.at(-1)!.slice(lead[0].length));
  }
  for (const wording of WORDINGS.filter(applies))
    for (const text of texts) {
      const match = wording.text.exec(text);
      if (match) return { wording, code, status: Number(match.groups?.status) || wording.status };
    }
  return { code };
}
