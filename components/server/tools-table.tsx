import Link from 'next/link';
import { type ReactNode, useState } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import { formatDuration, plural } from '@/lib/model/format';
import { describeCircuits } from '@/lib/store/live/circuit-words';
import type { ServerDetail, ToolStats } from '@/lib/views/server/describe-server';
import { FigureCells, FigureHeaders, NoData } from '../figures';
import { toolHref } from '../links';
import { Nothing, Section } from '../section';
import { CIRCUIT_TEXT } from '../status';
import { useStillOrder } from '../use-still-order';
import { useRange } from '../use-url';
import { Advice } from './advice';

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
  const range = useRange(detail);
  const [showAll, setShowAll] = useState(false);
  const [tools, holdStill] = useStillOrder(detail.tools, (tool) => tool.name);
  const adviceFor = new Map(advice.filter((item) => item.kind === 'tool').map((item) => [item.name, item]));
  const circuitsFor = new Map(detail.toolCircuits.map((circuits) => [circuits.tool, circuits]));

  const row = (tool: ToolStats): ReactNode => {
    const own = adviceFor.get(tool.name);
    const circuits = circuitsFor.get(tool.name);
    const of = { server: detail.name, environment: detail.environment, tool: tool.name };
    return (
      <tr key={tool.name}>
        <th scope="row" className="words lg:min-w-44">
          <Link href={toolHref(of, range)} prefetch={false} className="name">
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
          <Limit tool={tool} advice={own} />
        </td>
        <td className="words lg:w-1/3 lg:pl-6">{own ? <Advice advice={own} /> : <NoData />}</td>
      </tr>
    );
  };

  return (
    <Section title="Tools">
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
