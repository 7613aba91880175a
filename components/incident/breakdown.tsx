import type { ReactNode } from 'react';
import type { Dimension, Part } from '@/lib/alerts/cause/blame';
import { formatCount, formatRate } from '@/lib/model/format';
import type { Incident } from '@/lib/views/incident/describe-incident';
import { CallsLink, type Params } from '../links';
import { Section } from '../section';

const LABELS: Record<Dimension, string> = {
  version: 'Version',
  tool: 'Tool',
  region: 'Region',
  namespace: 'Namespace',
  pod: 'Pod',
  instance: 'Instance',
  client: 'Client',
  transport: 'Transport',
};

interface Props {
  incident: Incident;
  /** This filter selects the incident's bad calls. It is undefined once they have expired. */
  scope: Params | undefined;
}

export function Breakdown({ incident, scope }: Props): ReactNode {
  const { breakdown, others, suspects, noun, symptom } = incident;
  const dimensions = Object.keys(LABELS) as Dimension[];
  const varied = dimensions.filter((dimension) => breakdown[dimension].length > 1);
  const alike = dimensions.flatMap((dimension) => {
    const [only, other] = breakdown[dimension];
    return only?.value && !other
      ? `${dimension === 'tool' && symptom.method ? 'method' : dimension} ${only.value}`
      : [];
  });

  const row = (dimension: Dimension, { value, bad, calls }: Part, unnamed = 'not reported'): ReactNode => {
    const isSuspect = suspects.some((suspect) => suspect.dimension === dimension && suspect.value === value);
    return (
      <tr key={value ?? unnamed} className="flex-wrap justify-between border-t border-line @max-[18rem]:flex">
        <th
          scope="row"
          className={`py-1.5 text-left wrap-anywhere @max-[18rem]:w-full ${isSuspect ? 'font-semibold' : 'font-normal'}`}
        >
          {value === null ? (
            <span className="text-soft">{unnamed}</span>
          ) : scope && bad > 0 ? (
            <CallsLink filter={{ ...scope, [dimension]: value }}>{value}</CallsLink>
          ) : (
            value
          )}{' '}
          {isSuspect && <span className="tag">stands out</span>}
        </th>
        <td className="pl-3 text-right whitespace-nowrap @max-[18rem]:pl-0 text-soft tabular-nums">
          {formatCount(bad)} of {formatCount(calls)}
        </td>
        <td className="w-28 pl-3">
          <div className="flex items-center justify-end gap-2 tabular-nums">
            {formatRate(bad / calls)}
            <span aria-hidden className="h-2 w-12 shrink-0 overflow-clip rounded-xs bg-line">
              <span className="block h-full bg-timeout" style={{ width: `${(100 * bad) / calls}%` }} />
            </span>
          </div>
        </td>
      </tr>
    );
  };

  return (
    <Section title={`Where the ${noun} are`}>
      <div className="flex flex-col gap-3 px-3 pt-1 pb-3">
        {varied.map((dimension) => (
          <table key={dimension} aria-label={`By ${dimension}`} className="w-full">
            <thead>
              <tr className="flex-wrap justify-between gap-x-2 text-xs text-soft @max-[18rem]:flex">
                <th scope="col" className="pb-1 text-left font-medium">
                  {LABELS[dimension]}
                </th>
                <th
                  scope="colgroup"
                  colSpan={2}
                  className="pb-1 text-right font-medium first-letter:uppercase"
                >
                  {noun}, of its calls
                </th>
              </tr>
            </thead>
            <tbody>
              {breakdown[dimension].map((part) => row(dimension, part))}
              {!!others?.[dimension].calls &&
                row(dimension, { ...others[dimension], value: null }, 'all others')}
            </tbody>
          </table>
        ))}
        {alike.length > 0 && (
          <p className="text-xs wrap-anywhere text-soft">The same for every call: {alike.join(', ')}.</p>
        )}
      </div>
    </Section>
  );
}
