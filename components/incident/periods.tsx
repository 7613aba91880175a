import type { ReactNode } from 'react';
import type { Period } from '@/lib/views/incident/investigate';
import { Timestamp } from '../clock';
import { FIGURE_COLUMNS, FigureCells } from '../figures';
import type { Params } from '../links';
import { Table, textColumn } from '../table';

interface Props {
  periods: Record<string, Period>;
  /** The one tool or method that the figures are of, if any. */
  of: string | undefined;
  scope: Params | undefined;
}

export function Periods({ periods, of, scope }: Props): ReactNode {
  return (
    <div className="panel">
      <Table aria-label="During and before" columns={[textColumn('When'), ...FIGURE_COLUMNS]}>
        {Object.entries(periods).map(([label, { from, to, ...figures }]) => (
          <tr key={label}>
            <th scope="row" className="words">
              <span className="font-semibold">{label}</span> {of && <span className="tag">{of}</span>}{' '}
              <span className="text-xs text-soft lg:block">
                <Timestamp at={from} seconds /> – <Timestamp at={to} seconds />
              </span>
            </th>
            <FigureCells
              figures={figures}
              scope={scope && { ...scope, from, to }}
              narrow={['timeouts', 'errors', 'p50', 'p99']}
            />
          </tr>
        ))}
      </Table>
    </div>
  );
}
