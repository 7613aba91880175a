import type { ReactNode } from 'react';
import type { Stats } from '@/lib/model/figures';
import { FigureCells, FigureHeaders } from '../figures';
import type { Params } from '../links';
import { Section } from '../section';

export function MethodsTable({ methods, scope }: { methods: readonly Stats[]; scope: Params }): ReactNode {
  if (methods.length === 0) return null;
  return (
    <Section title="Other methods" aside="Not counted in the figures above">
      <table className="figures">
        <thead>
          <tr>
            <th scope="col" className="words">
              Method
            </th>
            <FigureHeaders />
          </tr>
        </thead>
        <tbody>
          {methods.map((method) => (
            <tr key={method.name}>
              <th scope="row" className="words font-medium">
                {method.name}
              </th>
              <FigureCells
                figures={method}
                scope={{ ...scope, method: method.name }}
                narrow={['calls', 'errors', 'p50', 'p99']}
              />
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}
