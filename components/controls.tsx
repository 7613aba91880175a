import type { ComponentProps, ReactNode } from 'react';

export type ButtonProps = ComponentProps<'button'>;

export function Button(props: ButtonProps): ReactNode {
  return <button type="button" className="button" {...props} />;
}

/** This button ends a panel whose list is cut short. */
export function ShowMore(props: ButtonProps): ReactNode {
  return <Button className="w-full border-t border-line p-2 text-link" {...props} />;
}

export interface SelectProps extends Omit<ComponentProps<'select'>, 'onChange'> {
  /** Each option is a value and its label. */
  options: Iterable<readonly [string, string]>;
  onChange?: (value: string) => void;
}

export function Select({ options, onChange, className = '', ...select }: SelectProps): ReactNode {
  return (
    <select
      {...select}
      onChange={({ target }) => onChange?.(target.value)}
      className={`control ${className}`}
    >
      {Array.from(options, ([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

interface FilterBoxProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  className: string;
}

export function FilterBox({ label, value, onChange, className }: FilterBoxProps): ReactNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onChange={({ target }) => onChange(target.value)}
      className={`control w-44 placeholder:text-soft max-sm:text-base ${className}`}
    />
  );
}

export const matchesFilter = (text: string, typed: string): boolean =>
  text.toLowerCase().includes(typed.trim().toLowerCase());
