import { JOB_TOOLS, type JobTool, META } from '../../../protocol/conventions.js';
import { tunerFor } from '../core/tuner.js';
import { partsOf, serverInfoOf } from '../sdk/internals.js';
import type { HandlerContext } from '../sdk/shapes.js';
import { instrumentedServer } from '../server/instrument.js';
import { JobActions } from './actions.js';
import { chooseStore, isServerless, requireStore } from './choose-store.js';
import { type JobDefinition, resolveJob } from './definition.js';
import { descriptionsOf } from './descriptions.js';
import { uriPrefix } from './replies.js';
import { JobRepository } from './repository.js';
import { schemasFor } from './schemas.js';
import { serveAsTasks } from './tasks/serve.js';
import { noteStart } from './tasks/served-jobs.js';
import { JobTelemetry } from './telemetry.js';
import { JobTools } from './tools.js';

/** An `McpServer` from either SDK line. */
export interface JobServer {
  registerTool(name: string, config: never, handler: never): unknown;
  registerResource(name: string, template: never, config: never, read: never): unknown;
}

const READ_ONLY = { readOnlyHint: true };
const EXTRAS: Record<JobTool, object> = {
  start: {},
  get: { annotations: READ_ONLY },
  wait: { annotations: READ_ONLY, _meta: { [META.wait]: true } },
  cancel: { annotations: { idempotentHint: true } },
};

/** The parts of a `ResourceTemplate` that the SDKs use. It lists nothing, since a handle is a secret. */
function templateFor(prefix: string): object {
  const match = (uri: string): object | null =>
    uri.toLowerCase().startsWith(prefix) ? { id: uri.slice(prefix.length) } : null;
  return {
    uriTemplate: { match, toString: () => `${prefix}{id}`, variableNames: ['id'] },
    completeCallback: () => undefined,
  };
}

/**
 * Turns long work into a start tool, `get_<name>`, `wait_for_<name>`, `cancel_<name>` and a resource, with jobs
 * that outlive the process. A client that supports MCP's tasks gets each job as a task. Call it before `connect`.
 * On an instrumented server, the jobs reach the dashboard.
 */
export function registerJob<Input extends object = Record<never, never>, Ref = unknown>(
  server: JobServer,
  definition: JobDefinition<Input, Ref>,
): void {
  const parts = partsOf(server);
  if (!parts?.tools || typeof server.registerResource !== 'function') {
    throw new TypeError('tailwatch-mcp: registerJob() needs an McpServer, from SDK 1.13 or later');
  }
  const { protocol, tools: registered } = parts;
  const tuner = (): ReturnType<typeof tunerFor> | undefined => {
    const instrumented = instrumentedServer(protocol);
    return instrumented && tunerFor(instrumented);
  };
  const job = resolveJob(
    definition as JobDefinition,
    (setting, auto) =>
      tuner()?.valueOf({ kind: 'job', name: definition.name, setting }, auto) ?? auto.initial,
  );
  // The tuner starts a moment later, since `instrument` may be called next.
  if (job.auto) queueMicrotask(tuner);
  const taken = Object.values(job.tools).find((name) => Object.hasOwn(registered, name));
  if (taken) throw new TypeError(`tailwatch-mcp: the server already has a tool named ${taken}`);
  const schemas = schemasFor(definition.inputSchema, 'validateToolInput' in server);
  const store = chooseStore(definition, process.env);
  // This is checked again at each start, since `instrument` may be called later.
  const isEphemeral = (): boolean => {
    const ephemeral = instrumentedServer(protocol)?.options.ephemeral === true;
    requireStore(definition, ephemeral ? 'ephemeral' : undefined);
    return ephemeral || isServerless(process.env);
  };
  isEphemeral();

  const telemetry = new JobTelemetry(job, () => instrumentedServer(protocol)?.monitor, Date.now);
  const repository = new JobRepository(serverInfoOf(protocol).name ?? '', job, store, telemetry, Date.now);
  const actions = new JobActions(repository, protocol, definition.tenant?.bind(definition), isEphemeral);
  const handlers = new JobTools(actions, noteStart);
  serveAsTasks(protocol, actions);

  const about = { description: `The result of a job from ${job.tools.start}.`, mimeType: 'application/json' };
  const read = (uri: URL, _: unknown, context: HandlerContext): Promise<object> =>
    handlers.read(uri, context);
  const template = templateFor(uriPrefix(job));
  server.registerResource(`${job.name}_result`, template as never, about as never, read as never);

  const descriptions = descriptionsOf(job);
  for (const action of JOB_TOOLS) {
    const config = { description: descriptions[action], inputSchema: schemas[action], ...EXTRAS[action] };
    server.registerTool(job.tools[action], config as never, handlers[action].bind(handlers) as never);
    // SDKs before 1.18 drop a tool's `_meta`, where the shim looks for the mark of a wait tool.
    Object.assign(registered[job.tools[action]] ?? {}, EXTRAS[action]);
  }
}
