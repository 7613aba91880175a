import { z } from 'zod';
import {
  CIRCUIT_STATES,
  JOB_ACTIONS,
  JOB_STATES,
  JOB_STEPS,
  PHASES,
  TUNED_SETTINGS,
} from '../../protocol/conventions';
import { VERDICTS } from '../advice/advise';
import { RULE_NAMES, SEVERITIES } from '../alerts/rules';
import {
  each,
  figures,
  flag,
  frame,
  maybeNumber,
  maybeText,
  maybeTime,
  named,
  number,
  object,
  outcome,
  progress,
  stats,
  text,
  time,
  where,
} from '../model/shapes';
import { TRAITS } from '../store/calls/filter';
import { JOB_MARKS } from '../store/jobs/view';
import { RELEASE_VERDICTS } from '../views/deploys/judge';
import { STATUS_KINDS } from '../views/fleet/status';

const kind = z.enum(['tool', 'job']);
const circuit = {
  tool: text,
  state: z.enum([...CIRCUIT_STATES, 'unknown']),
  ...each(maybeText, 'caller', 'cause'),
};
const toolCircuits = named(
  'ToolCircuits',
  object({ ...circuit, ...each(number, 'instances', 'ofInstances'), nextProbeAt: maybeTime }),
).array();
const circuitHistory = named('CircuitChange', object({ ...circuit, at: time, instance: text })).array();
const ingestCounts = { ...each(number, 'accepted', 'ignored', 'rejected'), lastRejection: maybeText };
const serverName = each(text, 'name', 'environment');

const condition = {
  version: maybeText,
  status: object({ kind: z.enum(STATUS_KINDS), reason: text, badShare: maybeNumber }),
  alert: object({
    ...each(text, 'id', 'summary'),
    rule: z.enum(RULE_NAMES),
    severity: z.enum(SEVERITIES),
  }).nullable(),
  toolCircuits,
  ...each(number, 'liveInstances', 'runningCalls', 'openJobs'),
  ...each(maybeTime, 'lastSeenAt', 'syntheticUntil'),
};
const toolStats = { ...stats, limitMs: maybeNumber, wait: flag };

export const fleet = named(
  'Fleet',
  object({
    ...frame,
    servers: object({
      ...stats,
      ...condition,
      waitingLostMs: number,
      sparkline: object(each(number.array(), 'calls', 'bad')),
    }).array(),
    environments: text.array(),
    sparklineStepMs: number,
    ingest: object(ingestCounts),
  }),
);

export const server = named(
  'Server',
  object({
    ...frame,
    ...stats,
    ...condition,
    retired: flag,
    versions: text.array(),
    tools: object(toolStats).array(),
    jobs: object({ ...stats, ...each(maybeNumber, 'limitMs', 'holdMs', 'pollIntervalMs') }).array(),
    methods: object(stats).array(),
    circuits: object({
      ...circuit,
      ...each(text, 'instance', 'environment'),
      nextProbeAt: maybeTime,
    }).array(),
    circuitHistory,
    instances: object({
      instance: text,
      phase: z.enum([...PHASES, 'silent']),
      ...each(maybeText, 'version', 'transport'),
      ephemeral: flag,
      ...each(number, 'callsReported', 'spansDropped', 'missingCalls'),
      lastHeartbeatAt: time,
    }).array(),
  }),
);

export const tool = named(
  'Tool',
  object({
    ...frame,
    ...toolStats,
    server: text,
    toolCircuits,
    circuitHistory,
    liveInstances: number,
    syntheticUntil: maybeTime,
  }),
);

export const deploy = named('Deploy', object({ at: time, ...each(text, 'version', 'replaces') }));

export const charts = named(
  'Charts',
  object({
    ...frame,
    stepMs: number,
    points: object({ at: time, ...figures }).array(),
    histogram: object(each(number, 'fromMs', 'toMs', 'ok', 'timedOut')).array(),
    deploys: deploy.array(),
    limitChanges: object({
      at: time,
      kind,
      name: text,
      setting: z.enum(TUNED_SETTINGS),
      ...each(number, 'fromMs', 'toMs', 'instances'),
    }).array(),
  }),
);

const releaseVerdict = z.enum(RELEASE_VERDICTS);
export const comparison = named(
  'Comparison',
  object({
    ...serverName,
    now: time,
    versions: text.array(),
    ...each(object({ version: text, ...each(time, 'from', 'to') }), 'base', 'candidate'),
    sideBySide: flag,
    verdict: releaseVerdict,
    tools: object({
      ...each(text, 'name', 'reason'),
      verdict: releaseVerdict,
      ...each(named('Figures', object(figures)), 'base', 'candidate'),
    }).array(),
  }),
);

const bins = number.array().length(2).array().describe('Pairs of a duration and a count.');
export const advice = named(
  'Advice',
  object({
    kind,
    ...where,
    ...each(text, 'name', 'reason'),
    verdict: z.enum(VERDICTS),
    ...each(number, 'samples', 'lateSamples', 'cutCalls', 'wastedMs'),
    ...each(maybeNumber, 'timeoutMs', 'neededMs', 'p50Ms', 'p99Ms', 'limitMs', 'budgetMs'),
    limitSource: z.enum(['declared', 'observed']).nullable(),
    ...each(flag, 'cutsGoodCalls', 'frozen', 'auto'),
    from: time,
    shift: object({ direction: z.enum(['slower', 'faster']), version: maybeText }).nullable(),
    incident: object({ calls: number, included: flag }),
    callers: object({
      client: maybeText,
      observedCalls: number,
      ...each(maybeNumber, 'configuredMs', 'observedMs', 'defaultMs', 'deadlineMs'),
    }).array(),
    pattern: z.enum(['call', 'progress', 'job']).nullable(),
    firstProgress: object(each(number, 'calls', 'p50Ms', 'p99Ms')).nullable(),
    remarks: object(each(text, 'code', 'message')).array(),
    ...each(maybeNumber.optional(), 'holdMs', 'pollIntervalMs', 'expectedWaits', 'expectedPolls'),
    waitReason: maybeText.optional(),
    inForce: object({ ...each(maybeNumber, 'holdMs', 'pollIntervalMs'), waitTool: maybeText }).optional(),
    distribution: object(each(bins, 'finished', 'censored')).optional(),
  }),
).array();

const callFields = {
  ...where,
  ...each(text, 'id', 'tool'),
  outcome,
  endedAt: time,
  durationMs: number,
  ...each(maybeText, ...TRAITS, 'error'),
};
export const callSummary = named('CallSummary', object(callFields));
export const calls = named(
  'Calls',
  object({ ...frame, calls: callSummary.array(), count: number, next: maybeText, keptFrom: time }),
);
export const call = named(
  'Call',
  object({
    ...callFields,
    now: time,
    traceId: text,
    traceUrl: maybeText,
    ...each(flag, 'toolCall', 'inferred'),
    firstProgressMs: maybeNumber,
    details: object({
      ...each(text, 'requestId', 'protocolVersion', 'clientVersion', 'errorType', 'message'),
      ...each(number, 'upstreamStatus', 'progressCount', 'progress', 'total'),
    }).partial(),
    sides: object({
      side: z.enum(['caller', 'proxy', 'server', 'handler']),
      outcome,
      startedAt: time,
      durationMs: number,
      limitMs: maybeNumber,
      ...each(maybeText, 'instance', 'error'),
    }).array(),
    trace: callSummary.array(),
  }),
);

const usual = named('Usual', object(each(number, 'p50Ms', 'p99Ms', 'samples'))).nullable();
const runningCall = named(
  'RunningCall',
  object({
    ...where,
    ...progress,
    ...each(text, 'id', 'tool', 'instance'),
    client: maybeText,
    ...each(number, 'elapsedMs', 'quietMs'),
    limitMs: maybeNumber,
    ...each(flag, 'stuck', 'wait'),
    usual,
    cutOff: outcome.nullable(),
  }),
);
export const running = object(each(runningCall.array(), 'calls', 'overruns'));

const jobFields = {
  ...where,
  ...progress,
  id: text.describe('A one-way hash of the handle.'),
  name: text,
  state: z.enum([...JOB_STATES, 'lost']).exclude(['expired']),
  outcome: outcome.nullable(),
  marks: z.enum(JOB_MARKS).array(),
  ...each(maybeText, 'error', 'note', 'client', 'instance'),
  ...each(flag, 'declared', 'synthetic'),
  createdAt: time,
  ...each(maybeTime, 'endedAt', 'fetchedAt'),
  ...each(maybeNumber, 'ageMs', 'queuedMs', 'runningMs', 'limitMs', 'quietMs'),
  polls: number,
  usual,
};
export const jobs = named(
  'Jobs',
  object({ ...frame, jobs: object(jobFields).array(), ...each(number, 'open', 'limit'), more: flag }),
);
export const job = named(
  'Job',
  object({
    ...jobFields,
    now: time,
    timeline: object({
      ...progress,
      at: time,
      spanId: text,
      event: z.enum([...JOB_ACTIONS, ...JOB_STEPS, 'lost']),
      state: z.enum(JOB_STATES).nullable(),
      ...each(maybeText, 'traceId', 'instance', 'tool', 'client'),
      callOutcome: outcome.nullable(),
      callMs: maybeNumber,
    }).array(),
  }),
);

export const matches = object({
  matches: object({ kind: z.enum(['server', 'tool', 'job']), name: text, ...where }).array(),
});

export const status = named(
  'Status',
  object({
    sources: object({
      ...ingestCounts,
      ...each(text, 'service', 'environment'),
      ...each(maybeText, 'dialect', 'lastIgnored'),
      lastAt: time,
      leastDelayMs: maybeNumber,
    }).array(),
    shortfalls: object({
      ...where,
      instance: text,
      ...each(number, 'reported', 'dropped', 'missing'),
    }).array(),
    aliases: object({ ...serverName, id: number, into: object(serverName) }).array(),
    retired: object({ ...serverName, retiredAt: time }).array(),
    ingest: object({ queuedSpans: number, worstMs: maybeNumber }),
    database: object({ description: text, bytes: number }),
  }),
);
