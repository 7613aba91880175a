/** The span format: every name that the shim writes and ingest reads. */

export const FORMAT_VERSION = 1;

export const OUTCOMES = [
  'ok',
  'error',
  'caller_error',
  'timeout',
  'client_timeout',
  'cancelled',
  'disconnected',
  'rejected',
  'lost',
] as const;
export type Outcome = (typeof OUTCOMES)[number];

export const CIRCUIT_STATES = ['closed', 'open', 'half_open'] as const;
export type CircuitState = (typeof CIRCUIT_STATES)[number];

/**
 * `stopping`: the process got a signal that the application handles, so silence may follow.
 * `crashed`: it exits with a failure, and nobody asked it to stop.
 */
export const PHASES = ['running', 'stopping', 'stopped', 'crashed'] as const;
export type Phase = (typeof PHASES)[number];

export const JOB_STATES = ['pending', 'ready', 'failed', 'cancel_requested', 'cancelled', 'expired'] as const;
export type JobState = (typeof JOB_STATES)[number];

export const JOB_TOOLS = ['start', 'get', 'wait', 'cancel'] as const;
export type JobTool = (typeof JOB_TOOLS)[number];
/** What a caller does with a job: it calls one of the job's tools, reads its resource, or gives a task its input. */
export const JOB_ACTIONS = [...JOB_TOOLS, 'read', 'update'] as const;
/** What happens to a job, in order. `checked` means that a task is still unfinished, and `stopped` that its work has returned. */
export const JOB_STEPS = [
  'queued',
  'resumed',
  'started',
  'progress',
  'checked',
  'input_required',
  'input_given',
  'cancel_requested',
  'ended',
  'stopped',
] as const;
export type JobEvent = (typeof JOB_ACTIONS | typeof JOB_STEPS)[number];

/** Who can see a native task, the closest first. A `wrapper` runs the server as its child, and a `proxy` does not. */
export const TASK_OBSERVERS = ['server', 'wrapper', 'proxy', 'client'] as const;
export type TaskObserver = (typeof TASK_OBSERVERS)[number];
/** A task that nobody has seen for this long counts as abandoned. */
export const TASK_UNHEARD_MS = 300_000;

/** The settings that can follow the advice. A tool has only the first. */
export const TUNED_SETTINGS = ['timeoutMs', 'holdMs', 'pollIntervalMs'] as const;
export type TunedSetting = (typeof TUNED_SETTINGS)[number];

/** The requests that a server sends to its host. */
export const HOST_METHODS: readonly unknown[] = [
  'elicitation/create',
  'sampling/createMessage',
  'roots/list',
];
export const TOOL_CALL = 'tools/call';
export const isTaskMethod = (method: string | null | undefined): boolean => !!method?.startsWith('tasks/');
/** The method of a span that stands for a failure to connect. */
export const CONNECT = 'connect';
/** The tool of a circuit that guards a whole server. */
export const WHOLE_SERVER = '*';

/** How a caller's breaker words a failure that was the server's refusal. */
export const REFUSED_BY_SERVER = 'refused by the server';

/** Values of `ATTR.role`. A span without one describes a request. */
export const ROLE = {
  followUp: 'follow_up',
  heartbeat: 'heartbeat',
  circuitChange: 'circuit_change',
  limitChange: 'limit_change',
  inputRequired: 'input_required',
  duplicate: 'duplicate',
  job: 'job',
} as const;

export const EVENT = {
  running: 'tailwatch.running',
  circuit: 'tailwatch.circuit',
  job: 'tailwatch.job',
  bounds: 'tailwatch.bounds',
  override: 'tailwatch.override',
} as const;

export const ATTR = {
  serviceName: 'service.name',
  serviceVersion: 'service.version',
  instance: 'service.instance.id',
  environment: 'deployment.environment.name',
  format: 'tailwatch.format',
  synthetic: 'tailwatch.synthetic',

  method: 'mcp.method.name',
  protocolVersion: 'mcp.protocol.version',
  tool: 'gen_ai.tool.name',
  operation: 'gen_ai.operation.name',
  requestId: 'jsonrpc.request.id',
  errorType: 'error.type',
  rpcCode: 'rpc.response.status_code',
  networkTransport: 'network.transport',
  networkProtocol: 'network.protocol.name',

  role: 'tailwatch.role',
  outcome: 'tailwatch.outcome',
  unexplained: 'tailwatch.unexplained',
  serverName: 'tailwatch.server.name',
  serverVersion: 'tailwatch.server.version',
  clientName: 'tailwatch.client.name',
  clientVersion: 'tailwatch.client.version',
  transport: 'tailwatch.transport',
  proxy: 'tailwatch.proxy',
  caller: 'tailwatch.caller',
  limitMs: 'tailwatch.limit_ms',
  budgetMs: 'tailwatch.budget_ms',
  auto: 'tailwatch.auto',
  autoMinMs: 'tailwatch.auto.min_ms',
  autoMaxMs: 'tailwatch.auto.max_ms',
  /** The call was given longer than the limit in force, to learn whether timeouts hang. */
  trial: 'tailwatch.auto.trial',
  /** `TRACE_ID-SPAN_ID` of a span that the application's own tracer makes of the same request. */
  duplicateSpan: 'tailwatch.duplicate_span',
  registered: 'tailwatch.tool.registered',
  wait: 'tailwatch.tool.wait',
  callerWaitMs: 'tailwatch.caller_wait_ms',
  frozenMs: 'tailwatch.frozen_ms',
  upstreamStatus: 'tailwatch.upstream.status',
  progressCount: 'tailwatch.progress.count',
  firstProgressMs: 'tailwatch.progress.first_ms',

  sequence: 'tailwatch.heartbeat.sequence',
  intervalMs: 'tailwatch.heartbeat.interval_ms',
  phase: 'tailwatch.heartbeat.phase',
  ephemeral: 'tailwatch.heartbeat.ephemeral',
  callsReported: 'tailwatch.heartbeat.calls_reported',
  callsUnlisted: 'tailwatch.heartbeat.calls_unlisted',
  spansDropped: 'tailwatch.heartbeat.spans_dropped',

  traceId: 'tailwatch.call.trace_id',
  spanId: 'tailwatch.call.span_id',
  parentId: 'tailwatch.call.parent_id',
  elapsedMs: 'tailwatch.call.elapsed_ms',
  waitingForCaller: 'tailwatch.call.waiting_for_caller',
  progress: 'tailwatch.progress.value',
  progressTotal: 'tailwatch.progress.total',
  progressMessage: 'tailwatch.progress.message',
  progressAgeMs: 'tailwatch.progress.age_ms',
  longestGapMs: 'tailwatch.progress.longest_gap_ms',

  jobId: 'tailwatch.job.id',
  jobName: 'tailwatch.job.name',
  jobEvent: 'tailwatch.job.event',
  jobState: 'tailwatch.job.state',
  jobOutcome: 'tailwatch.job.outcome',
  jobError: 'tailwatch.job.error',
  jobFailedChecks: 'tailwatch.job.failed_checks',
  jobCheckError: 'tailwatch.job.check_error',
  jobDeclared: 'tailwatch.job.declared',
  jobObserver: 'tailwatch.job.observer',
  jobServed: 'tailwatch.job.served',
  jobWaiting: 'tailwatch.job.waiting',
  jobWaitedMs: 'tailwatch.job.waited_ms',
  jobFetched: 'tailwatch.job.fetched',
  jobAgeMs: 'tailwatch.job.age_ms',
  jobQueuedMs: 'tailwatch.job.queued_ms',
  jobDurationMs: 'tailwatch.job.duration_ms',
  jobEndUnseen: 'tailwatch.job.end_unseen',
  jobLimitMs: 'tailwatch.job.limit_ms',
  jobAuto: 'tailwatch.job.auto',
  jobAutoMinMs: 'tailwatch.job.auto.min_ms',
  jobAutoMaxMs: 'tailwatch.job.auto.max_ms',
  jobHoldMs: 'tailwatch.job.hold_ms',
  jobPollIntervalMs: 'tailwatch.job.poll_interval_ms',

  changeSetting: 'tailwatch.change.setting',
  changeFromMs: 'tailwatch.change.from_ms',
  changeToMs: 'tailwatch.change.to_ms',

  circuitState: 'tailwatch.circuit.state',
  circuitCause: 'tailwatch.circuit.cause',
  probeInMs: 'tailwatch.circuit.probe_in_ms',

  /** An override refused the call, or set its limit. */
  overridden: 'tailwatch.overridden',
  overrideId: 'tailwatch.override.id',
  controlAllow: 'tailwatch.control.allow',
  controlMinMs: 'tailwatch.control.min_timeout_ms',
  controlMaxMs: 'tailwatch.control.max_timeout_ms',
} as const;

/** Keys in the `_meta` of MCP messages. */
export const META = {
  outcome: 'tailwatch/outcome',
  timeoutMs: 'tailwatch/timeoutMs',
  retryAfterMs: 'tailwatch/retryAfterMs',
  /** Marks the refusal of a circuit that was opened by hand. */
  override: 'tailwatch/override',
  error: 'tailwatch/error',
  partial: 'tailwatch/partial',
  keepAlive: 'tailwatch/keepAlive',
  wait: 'tailwatch/wait',
  /** The dashboard's `id` and `name` of the job behind a task that `registerJob` serves. */
  job: 'tailwatch/job',
  /** An instrumented client asks with `true`, and a server that goes by another name than its own answers with that. */
  identity: 'tailwatch/identity',
  /** The name that an agent goes by on the dashboard, in place of its `clientInfo.name`. */
  agent: 'tailwatch/agent',
  /** Repeats a `traceparent` that a client guard or the wrapper added, so that the server's shim can remove it. */
  addedTrace: 'tailwatch/addedTrace',
} as const;
