import { type ReactNode, useState } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import type { ServerDetail, ToolStats } from '@/lib/fleet/describe-server';
import { formatDuration, plural } from '@/lib/format';
import { describeCircuits } from '@/lib/live/circuits';
import { FigureCells, FigureHeaders, NoData } from '../figures';
import { Nothing, Section } from '../section';
import { CIRCUIT_TEXT } from '../status';
import { useStillOrder } from '../use-still-order';
import { useUrl } from '../use-url';
import { Advice } from './advice';
import { ChartChoice } from './chart-choice';

const FIRST_ROWS = 15;

function Limit({ tool, advice }: { tool: ToolStats; advice: ToolAdvice | undefined }): ReactNode {
  if (tool.limitMs !== null) return formatDuration(tool.limitMs);
  if (!advice?.limitMs) return <span className="text-soft">none known</span>;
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

export function ToolsTable({
  detail,
  advice,
}: {
  detail: ServerDetail;
  advice: readonly ToolAdvice[];
}): ReactNode {
  const url = useUrl();
  const [showAll, setShowAll] = useState(false);
  const [tools, holdStill] = useStillOrder(detail.tools, (tool) => tool.name);
  const adviceFor = new Map(advice.filter((item) => item.kind === 'tool').map((item) => [item.name, item]));
  const circuitsFor = new Map(detail.toolCircuits.map((circuits) => [circuits.tool, circuits]));
  const chosen = url.get('tool');

  const row = (tool: ToolStats): ReactNode => {
    const own = adviceFor.get(tool.name);
    const circuits = circuitsFor.get(tool.name);
    const isChosen = tool.name === chosen;
    return (
      <tr key={tool.name} className={isChosen ? 'bg-hover' : undefined}>
        <th scope="row" className="words lg:min-w-44">
          <ChartChoice kind="tool" name={tool.name} /> {tool.wait && <span className="tag">wait tool</span>}
          {circuits && (
            <span className={`block text-xs ${CIRCUIT_TEXT[circuits.state]}`}>
              Circuit {circuits.state === 'closed' ? 'closed' : describeCircuits(circuits)}
            </span>
          )}
        </th>
        <FigureCells figures={tool} narrow={['timeouts', 'errors', 'p99']} />
        <td data-label="Limit">
          <Limit tool={tool} advice={own} />
        </td>
        <td className="words lg:w-1/3 lg:pl-6">{own ? <Advice advice={own} /> : <NoData />}</td>
      </tr>
    );
  };

  return (
    <Section title="Tools" aside={tools.length > 1 && 'Choose a tool to chart it alone'}>
      {tools.length === 0 ? (
        <Nothing>The server is connected, and no tool has been called yet.</Nothing>
      ) : (
        <table className="figures">
          <thead>
            <tr>
              <th scope="col" className="words">
                Tool
              </th>
              <FigureHeaders />
              <th scope="col" title="The deadline in force">
                Limit
              </th>
              <th scope="col" className="words lg:pl-6">
                Timeout advice
              </th>
            </tr>
          </thead>
          <tbody {...holdStill}>{tools.slice(0, showAll ? undefined : FIRST_ROWS).map(row)}</tbody>
        </table>
      )}
      {tools.length > FIRST_ROWS && (
        <button
          type="button"
          onClick={() => setShowAll(!showAll)}
          className="border-t border-line p-2 text-link"
        >
          {showAll ? `Show the worst ${FIRST_ROWS}` : `Show all ${plural(tools.length, 'tool')}`}
        </button>
      )}
    </Section>
  );
}
