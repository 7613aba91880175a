import { z } from 'zod';
import { maybeNumber, number, object, text } from '../model/shapes';

const VERDICTS = [
  'insufficient_data',
  'provisional',
  'set',
  'raise',
  'lower',
  'keep',
  'hangs',
  'over_budget',
  'not_visible',
] as const;
export type Verdict = (typeof VERDICTS)[number];

export const adviceSchema = object({
  verdict: z.enum(VERDICTS),
  timeoutMs: maybeNumber.describe('The timeout that is advised.'),
  reason: text,
  samples: number,
  lateSamples: number.describe('How many of the samples were cut off, and then seen to finish.'),
  neededMs: maybeNumber.describe('The least that the calls should be given, where there is evidence of it.'),
  p50Ms: maybeNumber,
  p99Ms: maybeNumber.describe(
    'Null while it is unknown, as when it lies past the limit, or timeouts are not visible.',
  ),
  limitMs: maybeNumber.describe('The timeout that is in force.'),
  limitSource: z.enum(['declared', 'observed']).nullable(),
  triedMs: maybeNumber.describe('Set if the calls that time out hang: the long limit that saved hardly any.'),
  trial: object({ timeoutMs: number, share: number })
    .nullable()
    .describe('An auto limit gives this share of calls this long, to learn whether its timeouts hang.'),
});
export type Advice = z.infer<typeof adviceSchema>;
