import type { Context } from '@opentelemetry/api';
import { META } from '../../../protocol/conventions.js';
import { textField } from '../../../protocol/fields.js';
import { scrub } from '../../../protocol/scrub.js';
import { isObject } from '../checks.js';
import { getOrCreate } from '../collections.js';
import type { Listing } from './tool-list.js';

export type TransportKind = 'stdio' | 'http' | 'sse' | 'other';

/** The name and version of a server or a client. */
export type PeerInfo = { name?: string; version?: string };

export interface RequestFacts {
  id?: string | number;
  method: string;
  /** Where the shim sees the request. A proxy, such as the wrapper, stands in front of the server. */
  side: 'server' | 'proxy' | 'client';
  /** On the monitor's clock. Default: now. */
  startedAt?: number;
  tool?: string;
  /** Whether the server has a tool of that name. A low-level server cannot say. */
  registered?: boolean;
  /** What the server's `tools/list` has told this caller about the tool. */
  listing?: Listing;
  /** The tool blocks on purpose, to wait for a job. */
  wait?: boolean;
  /** The caller's guard asks which name the server reports under. */
  asksIdentity?: boolean;
  /** The task that it started or is about. The id gives access to the task, and is held only to keep it out of the span. */
  taskId?: string;
  /** The arguments are held only to remove them from exception text and progress messages. */
  args?: unknown;
  client: PeerInfo;
  /** The caller's `clientInfo.name`, which an agent's own name replaces in `client`. Default deadlines go by it. */
  clientProgram?: string;
  serverVersion?: string;
  protocolVersion?: string;
  transport: TransportKind;
  parent: Context;
}

const MAX_CLIENT_LENGTH = 100;
const scrubbed = new WeakMap<object, PeerInfo>();

// Every server of mcp-handler that sets no name has this one.
const SHARED_NAMES: unknown[] = ['mcp-typescript server on vercel'];

/** The name in a `serverInfo`, unless it is a framework's default, under which unrelated servers would be merged. */
export function ownNameOf(serverInfo: unknown): string | undefined {
  const name = textField(serverInfo, 'name');
  return SHARED_NAMES.includes(name) ? undefined : name;
}

export const agentIn = (params: unknown): string | undefined => textField(params, '_meta', META.agent);

/** An agent's own name comes without the version in its `clientInfo`, which is some framework's. */
export function callerOf(info: unknown, agent: string | undefined): PeerInfo {
  const client = clientOf(info);
  const name = agent && scrub(agent.trim(), MAX_CLIENT_LENGTH);
  return !name || name === client.name ? client : { name };
}

/** Scrubs a `clientInfo`, since some clients put a URL or a command line in their name. */
export function clientOf(info: unknown): PeerInfo {
  const clean = (key: string): string | undefined =>
    scrub(textField(info, key) ?? '', MAX_CLIENT_LENGTH) || undefined;
  return isObject(info)
    ? getOrCreate(scrubbed, info, () => ({ name: clean('name'), version: clean('version') }))
    : {};
}
