/** What a user says about an objective, in the configuration file, the API or the form. */
import { z } from 'zod';
import { RequestError } from '../../model/errors';
import { explainIssue, field, number, text } from '../../model/input';
import { DEFAULT_DAYS, type Objective, subjectOfObjective } from '../../model/objective';
import { parseAmount, readAmount } from '../detect/tuning';

const MAX = { days: 90, objectives: 20 };

/** A bare 99.5 can only mean a percentage, and 0.995 only a share. */
const target = z.preprocess(
  (value) =>
    value === undefined
      ? value
      : (parseAmount(value, 'share') ?? parseAmount(`${value as string}%`, 'share') ?? null),
  z
    .number({ error: ({ input }) => (input === undefined ? undefined : 'must be a share such as 99.5%') })
    .min(0.5, 'must be at least 50%: it is the share of calls that are good')
    .lt(1, 'must be under 100%, which would leave no budget'),
);

const duration = z.preprocess(
  (value, context) => {
    const amount = readAmount(value, 'duration');
    if (typeof amount === 'object') context.addIssue(amount.problem);
    return amount;
  },
  z.number().gt(0, 'must be more than 0'),
);

const days = z.preprocess(
  (value) => (typeof value === 'string' ? value.replace(/ ?d(ays?)?$/i, '') : value),
  number(z.number().int().min(1).max(MAX.days)),
);

export const newObjectiveSchema = z
  .strictObject({
    target: field(target),
    under: field(duration.optional()),
    days: field(days.optional()),
    tool: field(text(200).optional()),
  })
  .transform((given): Objective => ({
    target: given.target,
    underMs: given.under ?? null,
    days: given.days ?? DEFAULT_DAYS,
    tool: given.tool?.normalize() ?? null,
  }));

const several = z
  .array(newObjectiveSchema)
  .max(MAX.objectives)
  .refine(
    (all) => new Set(all.map(subjectOfObjective)).size === all.length,
    'has two for the same tool, or for the whole server',
  );

/** One objective, a list of them, or `none`, which spares a server those of less exact entries and reads as an empty list. */
export const objectivesInput = z.unknown().transform((given, context): Objective[] => {
  if (/^\s*(none|off|false)\s*$/i.test(typeof given === 'object' ? '' : String(given as string))) return [];
  // A bare target is the likeliest slip, and has one meaning.
  const input = typeof given === 'object' ? given : { target: given };
  const parsed = (Array.isArray(input) ? several : newObjectiveSchema).safeParse(input, {
    error: explainIssue,
  });
  for (const issue of parsed.error?.issues ?? []) context.addIssue({ ...issue });
  return [parsed.data ?? []].flat();
});

/** The list with this objective in place of any for the same tool. */
export function withObjective(all: readonly Objective[] = [], objective: Objective): Objective[] {
  const others = all.filter((one) => subjectOfObjective(one) !== subjectOfObjective(objective));
  if (others.length >= MAX.objectives)
    throw new RequestError(409, `a server may have at most ${MAX.objectives} objectives`);
  return [...others, objective];
}
