import { type ReactNode, useState } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import { formatDuration, plural } from '@/lib/model/format';
import { describeCircuits } from '@/lib/store/live/circuit-words';
import type { ToolStats } from '@/lib/views/server/describe-server';
import { CIRCUIT_TEXT } from '../badges';
import { ShowMore } from '../controls';
import { FIGURE_COLUMNS, FigureCells } from '../figures';
import { Link, toolHref } from '../links';
import { Section } from '../section';
import { Table, textColumn } from '../table';
import { useStableOrder } from '../use-stable-order';
import { useNarrowing, useRange } from '../use-url';
import { Advice, type AdviceTableProps } from './advice';

const FIRST_ROWS = 15;

function Limit({ tool, advice }: { tool: ToolStats; advice: ToolAdvice | undefined }): ReactNode {
  if (advice && advice.limitsMs.length > 1) return advice.limitsMs.map(formatDuration).join(', ');
  if (tool.limitMs !== null) return formatDuration(tool.limitMs);
  if (!advice?.limitMs) return <span className="text-soft">none known</span>;
  if (advice.limitSource === 'declared')
    return `${formatDuration(advice.limitMs)}${advice.guards[0] === 'client' ? ' in its caller' : ''}`;
  return (
    <>
      {formatDuration(advice.limitMs)}{' '}
      <span
        className="block text-xs text-soft"
        title="No shim declares a limit, but this is where the timeouts fall"
      >
        observed
      </span>
    </>
  );
}

const COLUMNS = [
  textColumn('Tool'),
  ...FIGURE_COLUMNS,
  { label: 'Limit', title: 'The deadline in force' },
  textColumn('Timeout advice', 'lg:pl-6'),
];

export function ToolsTable({ detail, advice }: AdviceTableProps): ReactNode {
  const range = { ...useRange(detail), ...useNarrowing() };
  const [showAll, setShowAll] = useState(false);
  const [tools, holdOrder] = useStableOrder(detail.tools, (tool) => tool.name);
  const adviceFor = new Map(advice.filter((item) => item.kind === 'tool').map((item) => [item.name, item]));
  const circuitsFor = new Map(detail.toolCircuits.map((circuits) => [circuits.tool, circuits]));

  const row = (tool: ToolStats): ReactNode => {
    const itsAdvice = adviceFor.get(tool.name);
    const circuits = circuitsFor.get(tool.name);
    const of = { server: detail.name, environment: detail.environment, tool: tool.name };
    return (
      <tr key={tool.name}>
        <th scope="row" className="words lg:min-w-44">
          <Link href={toolHref(of, range)} className="name">
            {tool.name}
          </Link>{' '}
          {tool.wait && <span className="tag">wait tool</span>}
          {circuits && (
            <span className={`block text-xs ${CIRCUIT_TEXT[circuits.state]}`}>
              Circuit {circuits.state === 'closed' ? 'closed' : describeCircuits(circuits)}
            </span>
          )}
        </th>
        <FigureCells figures={tool} scope={{ ...of, ...range }} narrow={['timeouts', 'errors', 'p99']} />
        <td data-label="Limit">
          <Limit tool={tool} advice={itsAdvice} />
        </td>
        <td className="words lg:w-1/3 lg:pl-6">
          <Advice advice={itsAdvice} now={detail.now} />
        </td>
      </tr>
    );
  };

  return (
    <Section
      title="Tools"
      empty={tools.length === 0 && 'The server is connected, and no tool has been called yet.'}
    >
      <Table columns={COLUMNS} body={holdOrder}>
        {tools.slice(0, showAll ? undefined : FIRST_ROWS).map(row)}
      </Table>
      {tools.length > FIRST_ROWS && (
        <ShowMore onClick={() => setShowAll(!showAll)}>
          {showAll ? `Show the worst ${FIRST_ROWS}` : `Show all ${plural(tools.length, 'tool')}`}
        </ShowMore>
      )}
    </Section>
  );
}
