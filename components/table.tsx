import type { ComponentProps, ReactNode } from 'react';

export type HeaderCell = ComponentProps<'th'> & { label: ReactNode };

/** A plain string heads a column of numbers, which are right-aligned. */
export type Column = string | HeaderCell;

export const textColumn = (label: ReactNode, className = ''): Column => ({
  label,
  className: `words ${className}`,
});

interface Props extends ComponentProps<'table'> {
  columns: readonly Column[];
  head?: ComponentProps<'thead'>;
  /** These props go to the `tbody`. Pass `false` if the children are `tbody` elements themselves. */
  body?: ComponentProps<'tbody'> | false;
}

/** On a phone the head is hidden, so give each cell of figures a `data-label`. */
export function Table({ columns, head, body, className = '', children, ...table }: Props): ReactNode {
  const headers = columns.map((column, at) => {
    const { label, ...th } = typeof column === 'string' ? { label: column } : column;
    return (
      <th key={at} scope="col" {...th}>
        {label}
      </th>
    );
  });
  return (
    <table className={`figures ${className}`} {...table}>
      <thead {...head}>
        <tr>{headers}</tr>
      </thead>
      {body === false ? children : <tbody {...body}>{children}</tbody>}
    </table>
  );
}
