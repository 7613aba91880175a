import type { ReactNode } from 'react';
import { Moment } from './clock';

/** `until`: where each server's made-up history ends. */
export function SyntheticNote({
  until,
  from,
}: {
  until: readonly (string | null)[];
  from: string;
}): ReactNode {
  const end = until.reduce<string>((latest, at) => (at && at > latest ? at : latest), '');
  if (end < from) return null;
  return (
    <p className="text-xs text-soft">
      <span className="tag mr-1">Synthetic history</span> Calls before <Moment at={end} seconds /> are made
      up. Later ones are real.
    </p>
  );
}
