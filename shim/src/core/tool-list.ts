/** What a server has told one caller about its tools. Another caller of the same server may have been told otherwise. */
import { TOOL_CALL } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { isObject } from '../checks.js';
import type { Message } from './messages.js';
import { outputCheck } from './output-check.js';
import { taskFormOf } from './task-protocol.js';

const MAX_TOOLS = 5_000;
const LIST = 'tools/list';
const LIST_CHANGED = 'notifications/tools/list_changed';

/** What the list says about one call. */
export interface Listing {
  listed?: boolean;
  /** The whole list has been seen, and the tool is not in it. */
  unlisted?: boolean;
  /** The tool must be called as a task, and this call is none. */
  lacksTask?: boolean;
  /** The call may start a task, and lacks a required argument or has one that the tool forbids. */
  hasBadArguments?: boolean;
  /** The tool's present entry has no output schema. */
  isPlain?: boolean;
  /** Says how a result breaks the tool's output schema, if it does. */
  faultIn?: (result: unknown) => string | undefined;
}

interface Entry extends Listing {
  takes?: (args: unknown) => boolean;
}

const UNLISTED: Listing = { unlisted: true };

/** Notes what `read` makes of each tool in a result of `tools/list`, as far as there is room. */
export function noteTools<Note>(
  result: unknown,
  notes: Map<string, Note>,
  read: (tool: unknown) => Note,
): void {
  const tools = field(result, 'tools');
  for (const tool of Array.isArray(tools) ? tools.slice(0, MAX_TOOLS) : []) {
    const name = textField(tool, 'name');
    if (name !== undefined && (notes.size < MAX_TOOLS || notes.has(name))) notes.set(name, read(tool));
  }
}

/** Checks only the arguments' names, since many servers convert a value of another type. */
function nameCheck(schema: unknown): (args: unknown) => boolean {
  const namesIn = (value: unknown): string[] => (isObject(value) ? Object.keys(value) : []);
  const required = [field(schema, 'required')].flat().filter((name) => typeof name === 'string');
  const isClosed = field(schema, 'additionalProperties') === false && !field(schema, 'patternProperties');
  const allowed = isClosed ? new Set(namesIn(field(schema, 'properties'))) : undefined;
  return (args) =>
    required.every((name) => field(args, name) !== undefined) &&
    namesIn(args).every((name) => allowed?.has(name) ?? true);
}

function entryOf(tool: unknown): Entry {
  const schema = field(tool, 'outputSchema');
  return {
    listed: true,
    lacksTask: field(tool, 'execution', 'taskSupport') === 'required',
    takes: nameCheck(field(tool, 'inputSchema')),
    isPlain: !schema,
    faultIn: schema ? outputCheck(schema) : undefined,
  };
}

export class ToolList {
  /** A tool stays here when it leaves the list, since a gateway drops the tools of a backend that is down. */
  readonly #tools = new Map<string, Entry>();
  #isWhole = false;
  /** Present while the caller reads the list page by page from its start. */
  #reading?: { cursor: unknown };

  /** Takes a caller's request. For a tool call, it returns what is known of the tool. */
  asked({ method, params }: Message, isRegistered = false): Listing | undefined {
    if (method === LIST) {
      const cursor = field(params, 'cursor') ?? undefined;
      this.#reading = cursor === undefined || cursor === this.#reading?.cursor ? { cursor } : undefined;
    }
    if (method !== TOOL_CALL) return undefined;
    const listing = this.#tools.get(textField(params, 'name') ?? '');
    if (!listing) return this.#isWhole && !isRegistered ? UNLISTED : undefined;
    if (!taskFormOf(params)) return listing;
    return {
      ...listing,
      lacksTask: false,
      hasBadArguments: listing.takes?.(field(params, 'arguments')) === false,
    };
  }

  isPlain(tool: string | undefined): boolean {
    return this.#tools.get(tool ?? '')?.isPlain === true;
  }

  /** Takes the result of a request. */
  answered(request: { method?: string; tool?: string; listing?: Listing }, result: unknown): void {
    if (!result) return;
    if (request.method === LIST) return this.#learn(result);
    // A server can have tools that it does not list, and a success proves one.
    if (request.listing?.unlisted && request.tool && field(result, 'isError') !== true) {
      if (this.#tools.size < MAX_TOOLS) this.#tools.set(request.tool, {});
      else this.#isWhole = false;
    }
  }

  /** Takes any message from the server. */
  notified({ method }: Message): void {
    if (method === LIST_CHANGED) this.forget();
  }

  /** Nothing that was listed can be relied on until it is listed again. */
  forget(): void {
    this.#isWhole = false;
    this.#reading = undefined;
    for (const [name, { listed }] of this.#tools) this.#tools.set(name, { listed });
  }

  #learn(result: unknown): void {
    noteTools(result, this.#tools, entryOf);
    if (!this.#reading) return;
    const cursor = field(result, 'nextCursor');
    this.#reading = cursor ? { cursor } : undefined;
    // An empty list is more likely a server in trouble than one whose every call is a mistake.
    if (!cursor) this.#isWhole = this.#tools.size > 0 && this.#tools.size < MAX_TOOLS;
  }
}
