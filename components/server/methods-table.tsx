import type { ReactNode } from 'react';
import type { Stats } from '@/lib/model/figures';
import { FIGURE_COLUMNS, FigureCells } from '../figures';
import type { Params } from '../links';
import { Section } from '../section';
import { Table, textColumn } from '../table';

export function MethodsTable({ methods, scope }: { methods: readonly Stats[]; scope: Params }): ReactNode {
  if (methods.length === 0) return null;
  return (
    <Section title="Other methods" aside="Not counted in the figures above">
      <Table columns={[textColumn('Method'), ...FIGURE_COLUMNS]}>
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
      </Table>
    </Section>
  );
}
