/** Reads jobs from the replies of tools that the user wrote by hand: only each job's id and state. */
import type { Attributes } from '@opentelemetry/api';
import {
  ATTR,
  JOB_TOOLS,
  type JobEvent,
  type JobState,
  type Outcome,
} from '../../../protocol/conventions.js';
import { field, parseJson } from '../../../protocol/fields.js';
import { check, delay, object, type Rule, text } from '../checks.js';
import { isCounter, publicId } from '../digest.js';
import { warnOnce } from '../warn.js';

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
  /** Where a reply has its state. Default: `state`, else `status`, at the top or beside the id. */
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
// Every poll's reply is parsed, and one can hold a whole result.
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
  final: object,
  timeoutMs: delay,
};

export function checkDeclared(job: DeclaredJob, path: string): void {
  check(job, RULES, path, ['name', 'start']);
  if (!job.get && !job.wait) throw new TypeError(`tailwatch-mcp: ${path} needs get, wait or both`);
  check(job.final ?? {}, { ready: words, failed: words, timeout: words, cancelled: words }, `${path}.final`);
}

/** Yields the structured content, and then the JSON object in each text, even in a code fence or after a sentence. */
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

export const declaredJobOf = (jobs: readonly DeclaredJob[], tool: string): DeclaredJob | undefined =>
  jobs.find((job) => JOB_TOOLS.some((action) => job[action] === tool));

function warnOfMissing({ name }: DeclaredJob, tool: string, what: 'id' | 'state', paths: string[][]): void {
  const places = [...new Set(paths.map((path) => path.join('.')))].join(' or ');
  warnOnce(
    `${what} of ${name}`,
    `a reply of ${tool} has no ${what} at ${places}, so the job "${name}" cannot be followed. Set its ${what}Path.`,
  );
}

interface DeclaredCall {
  tool: string;
  args: unknown;
  result?: unknown;
  /** Set on stdio, where each process counts its own jobs from 1. */
  instance?: string;
}

export function readDeclared(
  jobs: readonly DeclaredJob[],
  { tool, args, result, instance }: DeclaredCall,
): Attributes | undefined {
  const job = declaredJobOf(jobs, tool);
  if (!job) return undefined;
  // A tool that is declared as both `get` and `wait` counts as a wait.
  const event: JobEvent =
    job.wait === tool && job.start !== tool ? 'wait' : JOB_TOOLS.find((action) => job[action] === tool)!;
  const idPath = stepsOf(job.idPath ?? 'id');
  const statePaths = job.statePath
    ? [stepsOf(job.statePath)]
    : [[], idPath.slice(0, -1)].flatMap((parent) => [
        [...parent, 'state'],
        [...parent, 'status'],
      ]);

  let id = event === 'start' ? undefined : asWord(field(args, job.idArgument ?? idPath.at(-1) ?? ''));
  let replied: string | undefined;
  let state: string | undefined;
  for (const body of bodiesOf(result)) {
    replied ??= asWord(field(body, ...idPath));
    state ??= statePaths.map((path) => asWord(field(body, ...path))).find(Boolean);
    if (replied && state) break;
  }
  // An error with no job id and no state is about the request, such as an unknown id or a rate limit.
  if (field(result, 'isError') === true && !replied && /^(error(ed)?)?$/i.test(state ?? '')) id = undefined;
  id = replied ?? id;
  if (result !== undefined && field(result, 'isError') !== true) {
    if (event === 'start' && !id) warnOfMissing(job, tool, 'id', [idPath]);
    if ((event === 'get' || event === 'wait') && !state) warnOfMissing(job, tool, 'state', statePaths);
  }
  if (!id) return undefined;

  const final = finalOf(job, state);
  return {
    [ATTR.jobId]: publicId(job.name, isCounter(id) && instance ? `${instance} ${id}` : id),
    [ATTR.jobName]: job.name,
    [ATTR.jobEvent]: event,
    [ATTR.jobDeclared]: true,
    [ATTR.jobState]: final?.state ?? (state || event === 'start' ? 'pending' : undefined),
    [ATTR.jobOutcome]: final?.outcome,
    [ATTR.jobLimitMs]: job.timeoutMs,
  };
}
