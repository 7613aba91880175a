/** Handlers that must not compile. `npm run types` runs this test. */
import { z } from 'zod';
import { operation } from './operation';

const base = { id: 'x', method: 'GET', path: '/a/{id}', scopes: [], summary: '' } as const;
const answer = z.object({ a: z.number(), l: z.object({ b: z.string() }).array().nullable() });
const wide = { a: 1, l: [{ b: '', secret: 1 }] };

operation({ ...base, answer, handle: async () => ({ a: 1, l: null }) });
// @ts-expect-error A value has the wrong type.
operation({ ...base, answer, handle: async () => ({ a: '1', l: null }) });
// @ts-expect-error A key is missing.
operation({ ...base, answer, handle: async () => ({ l: null }) });
// @ts-expect-error A nested key is extra.
operation({ ...base, answer, handle: async () => wide });
// @ts-expect-error A key is extra.
operation({ ...base, answer, handle: async () => ({ a: 1, l: null, c: 1 }) });
// @ts-expect-error There is no answer.
operation({ ...base, answer, handle: async () => {} });
// @ts-expect-error The operation has no schema for an answer.
operation({ ...base, handle: async () => wide });
// @ts-expect-error The path has no such placeholder.
operation({ ...base, handle: async ({ params }) => console.log(params.name) });
// @ts-expect-error The operation takes no such parameter.
operation({ ...base, query: ['tool'], handle: async ({ query }) => console.log(query.server) });
