import { type HTMLAttributes, useState } from 'react';

/** Holds rows in place while the pointer or the keyboard's focus is on them. Their figures still change. */
export function useStableOrder<Row>(
  rows: readonly Row[],
  keyOf: (row: Row) => string,
): [readonly Row[], HTMLAttributes<HTMLElement>] {
  const [held, setHeld] = useState<Map<string, number>>();
  const hold = (): void =>
    setHeld((places) => places ?? new Map(rows.map((row, place) => [keyOf(row), place])));
  const release = (): void => setHeld(undefined);
  const place = (row: Row): number => held?.get(keyOf(row)) ?? Number.MAX_SAFE_INTEGER;
  return [
    held ? rows.toSorted((a, b) => place(a) - place(b)) : rows,
    {
      onPointerEnter: hold,
      onPointerLeave: release,
      onFocus: (event) => {
        if (event.target.matches(':focus-visible')) hold();
      },
      onBlur: ({ currentTarget, relatedTarget }) => {
        if (!currentTarget.contains(relatedTarget) && !currentTarget.matches(':hover')) release();
      },
    },
  ];
}
