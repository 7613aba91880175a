import type { z } from 'zod';
import {
  each,
  flag,
  maybeNumber,
  maybeText,
  maybeTime,
  named,
  number,
  object,
  text,
  time,
  where,
} from '../../model/shapes';
import { regressionSchema } from './regressions';
import { incidentFiguresSchema, reviewedIncidentSchema } from './week-incidents';

export const LISTED = { budgets: 20, timeouts: 5 };

const weekSchema = incidentFiguresSchema.extend({
  ...each(time, 'from', 'to'),
  ...each(number, 'calls', 'failed', 'overspent'),
  caveat: maybeText.describe('Which failures the sources cannot show.'),
});

const budgetWeek = object({
  budgetLeft: maybeNumber.describe("At the week's end, or now."),
  achieved: maybeNumber.describe("The share of the week's own calls that were good."),
});

export const reviewSchema = named(
  'Review',
  object({
    ...each(weekSchema, 'week', 'before'),
    isCurrent: flag.describe('The week ends with today, which is not over.'),
    objectives: number.describe('How many there are. Each is measured as it is set now.'),
    budgets: object({
      ...where,
      ...each(maybeText, 'tool', 'caveat'),
      target: number,
      underMs: maybeNumber,
      ...each(budgetWeek, 'week', 'before'),
    })
      .array()
      .describe(`The ${LISTED.budgets} with the least left.`),
    incidents: reviewedIncidentSchema.array().describe('The critical ones first, and then the longest.'),
    regressions: regressionSchema.array(),
    timeouts: object({
      ...where,
      ...each(text, 'kind', 'name', 'advice', 'gain'),
      ...each(maybeNumber, 'limitMs', 'timeoutMs'),
    })
      .array()
      .describe('Those most worth changing. Advice is about now, so an earlier week has none.'),
    markdown: text,
    syntheticUntil: maybeTime,
    now: time,
  }),
);
export type Review = z.infer<typeof reviewSchema>;
