import { OpenAPIHono, type RouteConfig } from '@hono/zod-openapi';
import { z } from 'zod';
import { version } from '../../package.json';
import { components, named, object, text } from '../model/shapes';
import { failureSchema } from './attempt';
import { type Operation, operation } from './operation';
import { OPERATIONS } from './operations';
import { PARAMETERS } from './query';

const nothing = named('Nothing', object({}));

const uri = (id: string): string => `#/components/schemas/${id}`;
const json = (schema: object): { content: Record<string, { schema: object }> } => ({
  content: { 'application/json': { schema } },
});
const withoutIds = ({ $id: _id, $schema: _dialect, ...schema }: z.core.JSONSchema.BaseSchema): object =>
  schema;

/** Refers to a schema by its own name, or else gives it the name `fallback`. */
function reference(schema: z.ZodType, fallback = ''): object {
  if (!components.has(schema)) named(fallback, schema);
  return { $ref: uri(components.get(schema)!.id) };
}

function describe({ method, path, id, summary, query = [], body, answer = nothing }: Operation): RouteConfig {
  const placeholders = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => [name!, text] as const);
  const input = body && withoutIds(z.toJSONSchema(body, { io: 'input', unrepresentable: 'any' }));
  return {
    method: method.toLowerCase() as Lowercase<typeof method>,
    path,
    operationId: id,
    summary,
    request: {
      params: z.object(Object.fromEntries(placeholders)),
      query: z.object(Object.fromEntries(query.map((name) => [name, PARAMETERS.shape[name]]))),
      body: input && { required: true, ...json(input) },
    },
    responses: {
      200: { description: 'The answer', ...json(reference(answer, `${id}Answer`)) },
      default: { description: 'What went wrong', ...json(reference(failureSchema)) },
    },
  };
}

function openApiDocument(): Record<string, unknown> {
  const api = new OpenAPIHono();
  const registry = api.openAPIRegistry;
  for (const one of OPERATIONS) registry.registerPath(describe(one));
  // zod converts the schemas itself, since the library's converter gets a named schema wrong where it is nullable.
  const { schemas } = z.toJSONSchema(components, {
    uri,
    // Later versions add keys to answers.
    override: ({ jsonSchema }) => {
      delete jsonSchema.additionalProperties;
    },
  });
  for (const [id, schema] of Object.entries(schemas))
    registry.registerComponent('schemas', id, withoutIds(schema));
  registry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' });
  return {
    ...api.getOpenAPI31Document({
      openapi: '3.1.0',
      info: {
        title: 'Tailwatch',
        version,
        description: 'Times are ISO 8601, durations are milliseconds, and no data is null.',
      },
      // No token is needed where sign-in is off.
      security: [{ token: [] }, {}],
    }),
  };
}

export const openApiRoute = operation({
  id: 'getOpenApi',
  method: 'GET',
  path: '/api/openapi.json',
  scopes: ['read'],
  summary: 'The OpenAPI document, which does not list itself',
  answer: z.record(text, z.unknown()),
  handle: async () => openApiDocument(),
});
