/** Builds the tools' input schemas in the user's own version of Zod, since the SDKs refuse a mixture. */
import * as zod3 from 'zod/v3';
import * as zod4 from 'zod/v4';
import type { JobTool } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { PARAMETERS } from './descriptions.js';

export const KEY = 'idempotency_key';
const MAX_KEY_LENGTH = 255;

type Schemas = Record<JobTool, object>;

interface StandardProps {
  validate(value: unknown): unknown;
  jsonSchema: Record<'input' | 'output', (options: unknown) => { properties?: object }>;
}

function fieldsIn(z: typeof zod4): { key: zod4.ZodType } & Omit<Schemas, 'start'> {
  const id = { id: z.string().describe(PARAMETERS.id) };
  // Models send null, and numbers in quotes, for optional parameters.
  const seconds = (name: 'timeout_seconds' | 'poll_interval_seconds'): object =>
    z
      .preprocess(
        (value) => (value === null || value === '' ? undefined : value),
        z.coerce.number().min(0).optional(),
      )
      .optional()
      .describe(PARAMETERS[name]);
  return {
    key: z
      .preprocess((value) => value ?? undefined, z.string().max(MAX_KEY_LENGTH).optional())
      .optional()
      .describe(PARAMETERS[KEY]),
    get: id,
    cancel: id,
    wait: {
      ...id,
      timeout_seconds: seconds('timeout_seconds'),
      poll_interval_seconds: seconds('poll_interval_seconds'),
    },
  };
}

const built: Partial<Record<3 | 4, ReturnType<typeof fieldsIn>>> = {};
// `fieldsIn` uses only what is the same in both versions.
const fieldsFor = (version: 3 | 4): ReturnType<typeof fieldsIn> =>
  (built[version] ??= fieldsIn(version === 4 ? zod4 : (zod3 as unknown as typeof zod4)));

/** Adds the idempotency key to a Standard Schema that is not Zod's, which only SDK 2.x takes. */
function withKeyBeside(own: StandardProps): object {
  const key = { type: 'string', maxLength: MAX_KEY_LENGTH, description: PARAMETERS[KEY] };
  const describe = (options: unknown): object => {
    const schema = own.jsonSchema.input(options);
    return { ...schema, properties: { ...schema.properties, [KEY]: key } };
  };
  const validate = async ({ [KEY]: given, ...args }: Record<string, unknown>): Promise<unknown> => {
    const parsed = fieldsFor(4).key.safeParse(given);
    if (!parsed.success)
      return { issues: parsed.error.issues.map(({ message }) => ({ message, path: [KEY] })) };
    const result = await own.validate(args);
    return field(result, 'issues')
      ? result
      : { value: { ...(field(result, 'value') as object), [KEY]: parsed.data } };
  };
  return {
    '~standard': {
      version: 1,
      vendor: 'tailwatch-mcp',
      validate,
      jsonSchema: { input: describe, output: describe },
    },
  };
}

/** `takesZod4` is false for SDKs before 1.23. */
export function schemasFor(input: object | undefined, takesZod4: boolean): Schemas {
  const given = (input ?? {}) as Record<string, unknown>;
  const isShape = !('~standard' in given || '_def' in given);
  const sample = isShape ? Object.values(given)[0] : given;
  const isZod3 = field(sample, '_def') !== undefined && field(sample, '_zod') === undefined;
  const { key, ...others } = fieldsFor(isZod3 || !takesZod4 ? 3 : 4);
  if (field(isShape ? given : given.shape, KEY)) {
    throw new TypeError(`tailwatch-mcp: job.inputSchema must not have ${KEY}, which registerJob adds`);
  }
  if (isShape) return { ...others, start: { ...given, [KEY]: key } };

  const extend = given.safeExtend ?? given.extend;
  if (typeof extend === 'function') return { ...others, start: extend.call(given, { [KEY]: key }) as object };
  const standard = given['~standard'] as StandardProps | undefined;
  if (standard?.jsonSchema) return { ...others, start: withKeyBeside(standard) };
  throw new TypeError(
    'tailwatch-mcp: job.inputSchema must be an object of Zod fields, a z.object(), or a Standard Schema with JSON Schema',
  );
}
