import type { ReactNode } from 'react';
import type { Period } from '@/lib/views/incident/investigate';
import { Moment } from '../clock';
import { FigureCells, FigureHeaders } from '../figures';
import type { Params } from '../links';

export function Periods({
  periods,
  scope,
}: {
  periods: Record<string, Period>;
  scope: Params | undefined;
}): ReactNode {
  return (
    <div className="panel">
      <table className="figures" aria-label="During and before">
        <thead>
          <tr>
            <th scope="col" className="words">
              When
            </th>
            <FigureHeaders />
          </tr>
        </thead>
        <tbody>
          {Object.entries(periods).map(([label, { from, to, ...figures }]) => (
            <tr key={label}>
              <th scope="row" className="words">
                <span className="font-semibold">{label}</span>{' '}
                <span className="text-xs text-soft lg:block">
                  <Moment at={from} seconds /> – <Moment at={to} seconds />
                </span>
              </th>
              <FigureCells
                figures={figures}
                scope={scope && { ...scope, from, to }}
                narrow={['timeouts', 'errors', 'p50', 'p99']}
              />
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
