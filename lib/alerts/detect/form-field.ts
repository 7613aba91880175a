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

/** A setting as it could be typed. Nothing is rounded, so an edit saves the same value again. */
export function formatAmount(amount: number, unit: NonNullable<FormField['unit']>): string {
  if (unit === 'share') return `${Number((amount * 100).toPrecision(10))}%`;
  return amount >= 1_000 ? `${amount / 1_000} s` : `${amount} ms`;
}
