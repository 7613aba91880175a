/** Jobs behind tools that an author wrote by hand. Of each reply, only the id and the state are read. */
import type { Attributes } from '@opentelemetry/api';
import { ATTR, type JobEvent, type JobState, type Outcome } from '../../../protocol/conventions.js';
import { field, parseJson } from '../../../protocol/fields.js';
import { check, delay, isObject, type Rule, text } from '../checks.js';
import { publicId } from '../digest.js';

type Final = 'ready' | 'failed' | 'timeout' | 'cancelled';

export interface DeclaredJob {
  name: string;
  /** The names of the tools. It needs `get`, `wait` or both. */
  start: string;
  get?: string;
  wait?: string;
  cancel?: string;
  /** Where a reply has the job's id, such as `job.id`. Default `id`. */
  idPath?: string;
  /** Where a reply has its state. Default: `state`, else `status`. */
  statePath?: string;
  /** The argument that names the job, for replies that do not. Default: the last part of `idPath`. */
  idArgument?: string;
  /** The states that are final, in any letter case. Each list that is given replaces the usual words. */
  final?: Partial<Record<Final, string[]>>;
  /** The deadline that the server's own code keeps, for the advice. */
  timeoutMs?: number;
}

const FINALS: Record<Final, { words: string[]; state: JobState; outcome: Outcome }> = {
  ready: {
    words: ['ready', 'done', 'complete', 'completed', 'succeeded', 'success', 'finished'],
    state: 'ready',
    outcome: 'ok',
  },
  failed: { words: ['failed', 'failure', 'error', 'errored'], state: 'failed', outcome: 'error' },
  timeout: { words: ['timeout', 'timed_out'], state: 'failed', outcome: 'timeout' },
  cancelled: { words: ['cancelled', 'canceled'], state: 'cancelled', outcome: 'cancelled' },
};
const ACTIONS = ['start', 'get', 'wait', 'cancel'] as const;
// Parsing is the cost of every poll, and a reply can hold a whole result.
const MAX_PARSED_LENGTH = 4 * 1024 * 1024;

const words: Rule = ['a list of strings', (value) => Array.isArray(value) && value.every(text[1])];
const RULES: Record<keyof DeclaredJob, Rule> = {
  name: text,
  start: text,
  get: text,
  wait: text,
  cancel: text,
  idPath: text,
  statePath: text,
  idArgument: text,
  final: ['an object', isObject],
  timeoutMs: delay,
};

export function checkDeclared(job: DeclaredJob, path: string): void {
  check(job, RULES, path, ['name', 'start']);
  if (!job.get && !job.wait) throw new TypeError(`tailwatch-mcp: ${path} needs get, wait or both`);
  check(job.final ?? {}, { ready: words, failed: words, timeout: words, cancelled: words }, `${path}.final`);
}

/** The structured content, then each text that holds a JSON object, also in a code fence or after a sentence. */
function* bodiesOf(result: unknown): Generator {
  yield field(result, 'structuredContent');
  const content = field(result, 'content');
  for (const item of Array.isArray(content) ? content : []) {
    const body = field(item, 'text');
    if (typeof body === 'string' && body.length <= MAX_PARSED_LENGTH)
      yield parseJson(body.slice(body.indexOf('{'), body.lastIndexOf('}') + 1));
  }
}

const stepsOf = (path: string): string[] => path.split(/[.[\]]/).flatMap((step) => step.trim() || []);
const asWord = (value: unknown): string | undefined =>
  ['string', 'number', 'boolean'].includes(typeof value) ? String(value).trim() || undefined : undefined;

function finalOf(job: DeclaredJob, state: string | undefined): (typeof FINALS)[Final] | undefined {
  const kinds = Object.keys(FINALS) as Final[];
  const lists = (list: string[] | undefined): boolean =>
    !!list?.some((word) => word.trim().toLowerCase() === state?.toLowerCase());
  const kind =
    kinds.find((one) => lists(job.final?.[one])) ??
    kinds.find((one) => !job.final?.[one] && lists(FINALS[one].words));
  return kind && FINALS[kind];
}

const jobOf = (jobs: readonly DeclaredJob[], tool: string): DeclaredJob | undefined =>
  jobs.find((job) => ACTIONS.some((action) => job[action] === tool));

export const isDeclared = (jobs: readonly DeclaredJob[], tool: string): boolean => !!jobOf(jobs, tool);

export interface DeclaredCall {
  tool: string;
  args: unknown;
  /** Absent until the reply. */
  result?: unknown;
  /** Set on stdio, where each process counts its own jobs from 1. */
  instance?: string;
}

/** What a call says about a declared job. */
export function readDeclared(
  jobs: readonly DeclaredJob[],
  { tool, args, result, instance }: DeclaredCall,
): Attributes | undefined {
  const job = jobOf(jobs, tool);
  if (!job) return undefined;
  // One tool can serve as both, and then it blocks.
  const event: JobEvent =
    job.wait === tool && job.start !== tool ? 'wait' : ACTIONS.find((action) => job[action] === tool)!;
  const idPath = stepsOf(job.idPath ?? 'id');
  const statePaths = job.statePath ? [stepsOf(job.statePath)] : [['state'], ['status']];

  let id = event === 'start' ? undefined : asWord(field(args, job.idArgument ?? idPath.at(-1) ?? ''));
  let replied: string | undefined;
  let state: string | undefined;
  for (const body of bodiesOf(result)) {
    replied ??= asWord(field(body, ...idPath));
    state ??= statePaths.map((path) => asWord(field(body, ...path))).find(Boolean);
    if (replied && state) break;
  }
  // An error with no id, and no more telling state, is about the request: an unknown id, or a rate limit.
  if (field(result, 'isError') === true && !replied && /^(error(ed)?)?$/i.test(state ?? '')) id = undefined;
  id = replied ?? id;
  if (!id) return undefined;

  const final = finalOf(job, state);
  const isCounter = /^\D*\d{1,9}$/.test(id);
  return {
    [ATTR.jobId]: publicId(job.name, isCounter && instance ? `${instance} ${id}` : id),
    [ATTR.jobName]: job.name,
    [ATTR.jobEvent]: event,
    [ATTR.jobDeclared]: true,
    [ATTR.jobState]: final?.state ?? (state || event === 'start' ? 'pending' : undefined),
    [ATTR.jobOutcome]: final?.outcome,
    [ATTR.jobLimitMs]: job.timeoutMs,
  };
}
