import { z } from 'zod';
import { version } from '../../package.json';
import { PARAMETERS } from './http/query';
import { type Operation, OPERATIONS } from './operations';
import { components, named, object, text } from './shapes';

const failure = named(
  'Failure',
  object({
    error: text,
    parameter: text.optional().describe('The one at fault.'),
    environments: text.array().optional().describe("The choices, when a server's name needs one."),
  }),
);
const nothing = named('Nothing', object({}));

const uri = (id: string): string => `#/components/schemas/${id}`;
const json = (schema: object): object => ({ content: { 'application/json': { schema } } });

function reference(schema: z.ZodType, id: string): object {
  return json({ $ref: uri(components.get(schema)?.id ?? components.get(named(id, schema))!.id) });
}

function asInput(schema: z.ZodType): Record<string, unknown> {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest;
}

function describe(path: string, { id, summary, query = [], body, answer = nothing }: Operation): object {
  const inPath = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = query.map((name) => {
    const { description, ...schema } = asInput(PARAMETERS.shape[name]);
    return { name, in: 'query', description, schema };
  });
  return {
    operationId: id,
    summary,
    parameters: [...inPath, ...inQuery],
    ...(body && { requestBody: { required: true, ...json(asInput(body)) } }),
    responses: {
      200: { description: 'The answer', ...reference(answer, `${id}Answer`) },
      default: { description: 'What went wrong', ...reference(failure, '') },
    },
  };
}

export function openApiDocument(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [route, operation] of Object.entries(OPERATIONS)) {
    const [method = '', path = ''] = route.split(' ');
    (paths[path] ??= {})[method.toLowerCase()] = describe(path, operation);
  }
  const { schemas } = z.toJSONSchema(components, {
    uri,
    // Later versions add keys.
    override: ({ jsonSchema }) => {
      delete jsonSchema.additionalProperties;
    },
  });
  return {
    openapi: '3.1.0',
    info: {
      title: 'Tailwatch',
      version,
      description: 'Times are ISO 8601, durations are milliseconds, and no data is null.',
    },
    paths,
    // Loopback needs none.
    security: [{ token: [] }, {}],
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: Object.fromEntries(
        Object.entries(schemas).map(([id, { $id: _id, $schema: _dialect, ...schema }]) => [id, schema]),
      ),
    },
  };
}
