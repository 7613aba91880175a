import type { ReactNode } from 'react';
import { Timestamp } from './clock';

type Props = { until: readonly (string | null)[]; from: string };

/** Each item of `until` is the time at which one server's made-up history ends. */
export function SyntheticNote({ until, from }: Props): ReactNode {
  const end = until.reduce<string>((latest, at) => (at && at > latest ? at : latest), '');
  if (end < from) return null;
  return (
    <p className="text-xs text-soft">
      <span className="tag mr-1">Synthetic history</span> Calls before <Timestamp at={end} seconds /> are made
      up. Later ones are real.
    </p>
  );
}
