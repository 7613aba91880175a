/** An API operation is one definition. Routing, access, validation, the OpenAPI document and the handler's types follow from it. */
import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import { readLimited, uploadOf } from '../ingest/upload';
import type { Actor } from '../model/actor';
import type { Binding } from '../model/binding';
import { RequestError } from '../model/errors';
import { parse } from '../model/input';
import { VERSION_HEADER } from '../model/live';
import type { Access } from '../model/scopes';
import { readStateMark } from '../store/db/state-mark';
import { attempt, type QueryContext, type Reader } from './attempt';
import { type Audited, audited } from './audited';
import type { Question, Reply } from './live/shared-answers';
import { versionOf } from './live/watchers';
import { type Parameter, type Query, refuseUnknown } from './query';
import { type Asked, type Exchange, type Route, sendJson, sendJsonBytes } from './route';
import { runtime } from './runtime';

const MAX_BODY_BYTES = 64 * 1024;

export interface Operation extends Route {
  serve: NonNullable<Route['serve']>;
  id: string;
  summary: string;
  /** The query parameters that it takes. Any other gets a 400. */
  query?: readonly Parameter[];
  body?: z.ZodType;
  /** Without one, the operation answers `{}`. */
  answer?: z.ZodType;
  /** What the audit record calls the change. Null for an operation that changes nothing, though it is no GET. */
  audit?: Audited<never>['audit'];
}

type Placeholders<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? Name | Placeholders<Rest>
  : never;

/** `from`, `to` and `range` reach a handler as one `range`. */
type QueryOf<Name> = Pick<
  Query,
  (Name & keyof Query) | (Name extends 'from' ? 'isFixed' : Name extends 'to' ? 'range' : never)
>;

/** Makes a key that the schema lacks an error at any depth. TypeScript alone lets extra keys through. */
type WithoutExtraKeys<Given, Allowed> = Given extends readonly (infer Item)[]
  ? readonly WithoutExtraKeys<Item, Extract<Allowed, readonly unknown[]>[number]>[]
  : Given extends object
    ? {
        [Key in keyof Given]: Key extends keyof Allowed
          ? WithoutExtraKeys<Given[Key], NonNullable<Allowed[Key]>>
          : never;
      }
    : Given;

type Context<Path, Name, Body> = QueryContext<QueryOf<Name>> & {
  params: Record<Placeholders<Path>, string>;
  body: Body;
  access: Access;
  /** The gate has held the request to it. A handler must leave out what its answer says of the rest of the fleet. */
  binding?: Binding;
  /** For changes. The answer to a GET is shared, and must depend on nothing but `access` and `binding`. */
  actor: Actor;
};

/** An operation that is no GET must say how it goes on record. */
type Recorded = { method: 'GET' } | Required<Pick<Operation, 'audit'>>;

interface Definition<Path extends string, Name extends Parameter, Body, Answer, Result> extends Omit<
  Operation,
  'serve' | 'questionOf' | 'body'
> {
  path: Path;
  lane?: Reader['lane'];
  query?: readonly Name[];
  /** Give `parse` for a body that takes more checks than a schema has. The schema then only describes it. */
  body?: z.ZodType<Body> | { schema: z.ZodType; parse: (input: unknown) => Body };
  answer?: z.ZodType<Answer>;
  subject?: Audited<Context<Path, Name, Body>>['subject'];
  handle: ((context: Context<Path, Name, Body>) => Promise<Result>) &
    NoInfer<(context: never) => Promise<WithoutExtraKeys<Result, Answer>>>;
}

export async function readJson(request: IncomingMessage): Promise<unknown> {
  const upload = uploadOf(request);
  const tooLarge = (): Error =>
    new RequestError(413, `the body may have at most ${MAX_BODY_BYTES / 1024} KiB`);
  const body = await readLimited(upload, MAX_BODY_BYTES, tooLarge).catch((error: unknown) => {
    // A sender that left midway is neither a bug nor an outage.
    throw upload.isBroken() ? new RequestError(400, 'the body is incomplete') : error;
  });
  if (body.length === 0) return {};
  if (upload.header('content-type')?.split(';')[0]?.trim().toLowerCase() !== 'application/json')
    throw new RequestError(415, 'Content-Type must be application/json');
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    // The parser's own message quotes the body, which may hold a secret.
    throw new RequestError(400, 'the body is not valid JSON');
  }
}

/** Gives a reader the answer that others may have asked for too. */
async function serveShared(
  question: Question,
  { response, signal }: Exchange,
  lane: Reader['lane'],
): Promise<void> {
  const mark = await attempt(new URLSearchParams(), ({ db }) => readStateMark(db), { signal, lane });
  if (!('data' in mark)) return sendJson(response, mark.status, mark.failure);
  const answer = await runtime().answers.get(question, mark.data, signal);
  sendJsonBytes(response, answer.status, [answer.json], { [VERSION_HEADER]: versionOf(answer) });
}

export function operation<
  Path extends string,
  Result extends Answer,
  Name extends Parameter = never,
  Body = undefined,
  Answer = void,
>({
  handle: unrecorded,
  lane,
  subject,
  body: given,
  ...described
}: Definition<Path, Name, Body, Answer, Result> & Recorded): Operation {
  const { id, method, query = [], audit } = described;
  const handle = audited<Context<Path, Name, Body>, Result>({ audit, subject }, unrecorded);
  const reader =
    !given || 'schema' in given ? given : { schema: given, parse: (input: unknown) => parse(given, input) };
  const run = async (asked: Asked, { signal, request }: Partial<Exchange>): Promise<Reply> => {
    const { searchParams, params, actor } = asked;
    let now = runtime().now();
    const work = async (context: QueryContext): Promise<Result> => {
      refuseUnknown(searchParams, query);
      ({ now } = context);
      const input = request && (await readJson(request));
      const { access, binding } = actor;
      return handle({ ...context, params, body: reader?.parse(input) as Body, access, binding, actor });
    };
    const result = await attempt(searchParams, work, { signal, lane });
    return { status: result.status, body: 'data' in result ? (result.data ?? {}) : result.failure, now };
  };
  const questionOf = (asked: Asked): Question => {
    const given = [...asked.searchParams].filter(([key]) => !key.startsWith('_'));
    return {
      key: JSON.stringify([id, asked.params, given, asked.actor.access, asked.actor.binding]),
      ask: (signal) => run(asked, { signal }),
    };
  };
  return {
    ...described,
    body: reader?.schema,
    questionOf: method === 'GET' ? questionOf : undefined,
    async serve(exchange) {
      const { request, response, params, actor } = exchange;
      const asked = { params, actor, searchParams: new URL(request.url!, 'http://localhost').searchParams };
      if (method === 'GET') return serveShared(questionOf(asked), exchange, lane);
      const { status, body } = await run(asked, { request });
      sendJson(response, status, body);
    },
  };
}
