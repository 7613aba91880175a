/** One input of a rule's or a channel's form. It is plain data, so that a page can hand it to the browser. */
export interface FormField {
  name: string;
  label: string;
  hint?: string;
  placeholder?: string;
  required?: boolean;
  inputMode?: 'numeric' | 'url';
  /** Makes the field a choice. These are its labels, by value. */
  options?: Record<string, string>;
  /** Shows a stored number as "5%" or "1.5 s". */
  unit?: 'share' | 'duration';
  /** What changes in this field with the value of a choice in the same form. */
  varies?: { with: string; cases: Record<string, Pick<FormField, 'unit' | 'placeholder'>> };
  /** The form leaves the field out, though the API and the configuration file accept it. */
  hidden?: boolean;
}

type Unit = NonNullable<FormField['unit']>;

/** A setting as it could be typed. Nothing is rounded, so an edit saves the same value again. */
export function formatAmount(amount: number, unit: Unit): string {
  if (unit === 'share') return `${Number((amount * 100).toPrecision(10))}%`;
  return amount >= 1_000 ? `${amount / 1_000} s` : `${amount} ms`;
}

// Below this, a bare duration is more likely to be meant as seconds.
const MIN_BARE_MS = 100;

/** Asks for the unit, if the value is a number without one. Zero needs none. */
export function askForUnit(value: unknown, unit: Unit): string | undefined {
  const digits = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  if (!/^\d*\.?\d+$/.test(digits) || Number(digits) === 0) return undefined;
  if (unit === 'duration') return `needs its unit: ${digits} s or ${digits} ms`;
  return `needs its unit: ${digits}%${Number(digits) <= 1 ? ` or ${formatAmount(Number(digits), unit)}` : ''}`;
}

/** A program may leave the unit out where only one reading is likely, as in 0.05 for a share or 1500 for a duration. */
export const isAmbiguous = (amount: number, unit: Unit): boolean =>
  unit === 'share' ? amount === 1 : amount < MIN_BARE_MS;
