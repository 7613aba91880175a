/** Who looks after a server, and where they have written down what to do. */
import { z } from 'zod';
import { oneLine } from '../../../protocol/scrub';
import { text } from '../../model/input';
import { maybeText } from '../../model/shapes';

export interface Ownership {
  owner: string | null;
  runbook: string | null;
}

/** What answers and messages say. */
export const ownershipShape = {
  owner: maybeText,
  runbook: maybeText.describe('An http or https link.'),
};

/** An empty field of a form removes the setting, as null does. */
const removable = <Value>(schema: z.ZodType<Value>): z.ZodType<Value | null | undefined> =>
  z.preprocess((value) => (typeof value === 'string' ? oneLine(value) || null : value), schema.nullish());

/** Pages and messages show it as a link, so no other scheme may pass, and nor may a password. */
const link = z
  .string()
  .max(2_000)
  .refine((given) => /^https?:\/\/[^\s/\\]/i.test(given) && URL.canParse(given), {
    error: 'must be an http or https link, such as https://wiki.example.com/billing',
    abort: true,
  })
  .transform((given) => new URL(given))
  .refine(({ username, password }) => !username && !password, 'must hold no user or password')
  // Slack takes a bar for the start of a link's label.
  .transform(({ href }) => href.replaceAll('|', '%7C'));

export const ownershipInput = {
  owner: removable(
    text(100).refine((name) => !/[,*]/.test(name), 'must be one name, with no comma or *'),
  ).optional(),
  runbook: removable(link).optional(),
};
