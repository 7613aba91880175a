/** The settings that most rules take, and the parts from which a rule builds others. */
import { z } from 'zod';
import { choice, field, flag, number } from '../../model/input';
import { askForUnit, formatAmount, isAmbiguous } from './form-field';
import type { CommonSettings, RuleSettings } from './rule';
import { SEVERITIES } from './severity';

export const SEVERITY_OPTIONS = { critical: 'Critical', warning: 'Warning' };
const AMOUNT_ERRORS = {
  share: 'must be a share such as 5%, or a number from 0 to 1',
  duration: 'must be a duration such as 2s or 500ms',
};
const UNITS: Record<string, number> = { '%': 0.01, ms: 1, s: 1_000, m: 60_000, min: 60_000 };

/** Reads "5%" or "2s". A bare number is a share from 0 to 1, or milliseconds. */
export function parseAmount(value: unknown, kind: 'share' | 'duration'): number | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  const isShare = kind === 'share';
  const [, digits, unit] = /^(\d*\.?\d+) ?(%|ms|s|m|min)?$/.exec(String(value).toLowerCase()) ?? [];
  if (!digits || (unit && (unit === '%') !== isShare)) return undefined;
  const amount = Number((Number(digits) * (unit ? UNITS[unit]! : 1)).toPrecision(12));
  return isShare && amount > 1 ? undefined : amount;
}

/** Reads the amount of a rule's setting, or says what is wrong with it. */
export function readAmount(value: unknown, kind: 'share' | 'duration'): number | { problem: string } {
  const amount = parseAmount(value, kind);
  if (amount === undefined) return { problem: AMOUNT_ERRORS[kind] };
  const problem = isAmbiguous(amount, kind) && askForUnit(value, kind);
  return problem ? { problem } : amount;
}

export const count = number(z.number().int().min(1).max(1_000_000));
const share = z.preprocess((value, context) => {
  const amount = readAmount(value, 'share');
  if (typeof amount === 'object') context.addIssue(amount.problem);
  return amount;
}, z.number());

export interface Tuning extends CommonSettings {
  /** The fewest bad calls, jobs or circuits that set the rule off. */
  minCount: number;
  /** The least share of all calls, jobs or circuits that must be bad. */
  minRate: number;
}

const input = {
  enabled: field(flag.optional()),
  severity: field(choice(SEVERITIES).optional()),
  minCount: field(count.optional()),
  minRate: field(share.optional()),
};

/** The settings of a rule that is on by default. One that counts nothing gives only its severity. */
export function tunable(defaults: Pick<Tuning, 'severity'> & Partial<Tuning>): RuleSettings<Tuning> {
  const { enabled = true, severity, minCount = 1, minRate = 0 } = defaults;
  const hidden = defaults.minCount === undefined;
  return {
    defaults: { enabled, severity, minCount, minRate },
    input,
    stored: { minCount: z.number(), minRate: z.number() },
    fields: [
      { name: 'enabled', label: 'State', options: { '': 'Unchanged', true: 'On', false: 'Off' } },
      { name: 'severity', label: 'Severity', options: { '': 'Unchanged', ...SEVERITY_OPTIONS } },
      {
        name: 'minCount',
        label: 'At least this many',
        inputMode: 'numeric',
        placeholder: `${minCount}`,
        hidden,
      },
      {
        name: 'minRate',
        label: 'At least this share',
        unit: 'share',
        placeholder: formatAmount(minRate, 'share'),
        hidden: defaults.minRate === undefined,
      },
    ],
    phrases: { minCount: 'at least #', minRate: 'at least #' },
  };
}
