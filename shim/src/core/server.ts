/** What a server's options mean for one request: its policy, its declared job, and the marks on its reply. */
import { META } from '../../../protocol/conventions.js';
import { safely } from '../warn.js';
import type { Call } from './call.js';
import { controlFor } from './control/control.js';
import { declaredJobOf, readDeclared } from './declared-jobs.js';
import { addMeta, type Message } from './messages.js';
import type { Monitor } from './monitor.js';
import type { InstrumentOptions } from './options.js';
import type { Policy } from './policy.js';
import type { PeerInfo, RequestFacts } from './request.js';
import { instance } from './span-source.js';
import { tunedPolicy } from './tuner.js';
import { withWaitMarks } from './wait-tools.js';

/** A server as an adapter presents it to the core. All of its connections share it. */
export interface MonitoredServer {
  side: 'server' | 'proxy';
  /** The server is a child of this proxy's process, so its tasks end with it. */
  isChild?: boolean;
  /** The name that this proxy's callers go by. */
  agent?: string;
  options: InstrumentOptions;
  monitor: Monitor;
  /** The name and version that the server gives itself. */
  info(): PeerInfo;
  hasTool?(name: string): boolean | undefined;
  isWaitTool(name: string): boolean;
}

export function policyOf(server: MonitoredServer, { tool, wait }: RequestFacts): Policy {
  if (tool === undefined) return {};
  const policy = tunedPolicy(server, tool, wait);
  return (
    controlFor(server)?.overrides.applyTo(policy, { options: server.options, tool, isWaitTool: wait }) ??
    policy
  );
}

export function noteDeclaredJob({ options: { jobs } }: MonitoredServer, call: Call, result?: unknown): void {
  const { tool, args, transport } = call.request;
  if (!jobs || tool === undefined || !declaredJobOf(jobs, tool)) return;
  const seen = { tool, args, result, instance: transport === 'stdio' ? instance : undefined };
  call.span.jobAttributes = safely(() => readDeclared(jobs, seen));
}

/** Adds what a caller's guard must know: which declared tools are waits, and which name the server reports under. */
export function markedReply(server: MonitoredServer, request: RequestFacts, reply: Message): Message {
  let { result } = reply;
  if (!result) return reply;
  const waits = request.method === 'tools/list' ? server.options.jobs?.flatMap((job) => job.wait ?? []) : [];
  if (waits?.length) result = withWaitMarks(result, waits);
  const { name, environment } = server.monitor.server;
  if (request.asksIdentity && (environment !== undefined || name !== server.info().name))
    result = addMeta(result, { [META.identity]: { name, environment } });
  return result === reply.result ? reply : { ...reply, result };
}
