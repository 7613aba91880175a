/** An API operation is one definition. Routing, access, validation, the OpenAPI document and the handler's types follow from it. */
import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import { readLimited, uploadOf } from '../ingest/upload';
import type { Actor } from '../model/actor';
import { RequestError } from '../model/errors';
import { parse } from '../model/input';
import type { Access } from '../model/scopes';
import { attempt, type QueryContext } from './attempt';
import { type Audited, audited } from './audited';
import { type Parameter, type Query, refuseUnknown } from './query';
import { type Route, sendJson } from './route';

const MAX_BODY_BYTES = 64 * 1024;

export interface Operation extends Required<Route> {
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
type QueryOf<Name> = Pick<Query, (Name & keyof Query) | (Name extends 'from' ? 'isFixed' : never)>;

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
  /** For changes. The answer to a GET must depend on nothing but `access`. */
  actor: Actor;
};

/** An operation that is no GET must say how it goes on record. */
type Recorded = { method: 'GET' } | Required<Pick<Operation, 'audit'>>;

interface Definition<Path extends string, Name extends Parameter, Body, Answer, Result> extends Omit<
  Operation,
  'serve' | 'body'
> {
  path: Path;
  query?: readonly Name[];
  /** Give `parse` for a body that takes more checks than a schema has. The schema then only describes it. */
  body?: z.ZodType<Body> | { schema: z.ZodType; parse: (input: unknown) => Body };
  answer?: z.ZodType<Answer>;
  subject?: Audited<Context<Path, Name, Body>>['subject'];
  handle: ((context: Context<Path, Name, Body>) => Promise<Result>) &
    NoInfer<(context: never) => Promise<WithoutExtraKeys<Result, Answer>>>;
}

async function readJson(request: IncomingMessage): Promise<unknown> {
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

export function operation<
  Path extends string,
  Result extends Answer,
  Name extends Parameter = never,
  Body = undefined,
  Answer = void,
>({
  handle: work,
  subject,
  body: given,
  ...described
}: Definition<Path, Name, Body, Answer, Result> & Recorded): Operation {
  const { method, query = [], audit } = described;
  const handle = audited<Context<Path, Name, Body>, Result>({ audit, subject }, work);
  const reader =
    !given || 'schema' in given ? given : { schema: given, parse: (input: unknown) => parse(given, input) };
  return {
    ...described,
    body: reader?.schema,
    async serve({ request, response, params, access, actor }) {
      const { searchParams } = new URL(request.url!, 'http://localhost');
      const result = await attempt(searchParams, async (context) => {
        refuseUnknown(searchParams, query);
        const input = method === 'GET' ? undefined : await readJson(request);
        return handle({ ...context, params, body: reader?.parse(input) as Body, access, actor });
      });
      sendJson(response, result.status, 'data' in result ? (result.data ?? {}) : result.failure);
    },
  };
}
