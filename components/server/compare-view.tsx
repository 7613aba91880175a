'use client';

import Link from 'next/link';
import type { ReactNode } from 'react';
import type { Comparison } from '@/lib/views/deploys/compare';
import type { ComparisonResult } from '@/lib/views/deploys/compare-tool';
import { Moment } from '../clock';
import { FigureCells, FigureHeaders } from '../figures';
import { serverHref, toolHref } from '../links';
import { Nothing } from '../section';
import { Shell } from '../shell';
import { Badge, type Tone } from '../status';
import { SLOW_POLL_MS, useLive } from '../use-live';
import { useUrl } from '../use-url';

const RESULTS: Record<ComparisonResult, { label: string; tone: Tone; against: string }> = {
  worse: { label: 'Worse', tone: 'bad', against: 'is worse than' },
  too_few: { label: 'Undecided', tone: 'quiet', against: 'has too few calls to set against' },
  better: { label: 'Better', tone: 'quiet', against: 'is better than' },
  same: { label: 'Same', tone: 'quiet', against: 'shows no difference from' },
};

const SIDES = ['candidate', 'base'] as const;

export function CompareView({ initial }: { initial: Comparison }): ReactNode {
  const url = useUrl();
  const of = { server: initial.name, environment: initial.environment };
  const api = `/api/v1/servers/${encodeURIComponent(of.server)}/compare${url.query(SIDES, { environment: of.environment })}`;
  const live = useLive(api, initial, SLOW_POLL_MS);
  const comparison = live.data;
  const { base, candidate, versions, verdict, tools, sideBySide } = comparison;
  const choose = (side: (typeof SIDES)[number], version: string): void => {
    const other = side === 'base' ? 'candidate' : 'base';
    const kept = comparison[other].version;
    url.set({ [side]: version, [other]: kept === version ? comparison[side].version : kept });
  };

  return (
    <Shell feeds={[live]} section="servers">
      <div className="flex flex-wrap items-start justify-between gap-3">
        <div className="min-w-0 flex-1 basis-80 wrap-anywhere">
          <h1 className="text-xl font-semibold">
            <Link href={serverHref(of)} prefetch={false} className="name">
              {of.server}
            </Link>{' '}
            {candidate.version} {RESULTS[verdict].against} {base.version}
          </h1>
          <p className="mt-1 text-soft">
            {sideBySide ? (
              <>
                Both are running side by side, so both are taken from <Moment at={candidate.from} /> to{' '}
                <Moment at={candidate.to} />.
              </>
            ) : (
              <>
                {candidate.version} is taken from <Moment at={candidate.from} /> to{' '}
                <Moment at={candidate.to} />, and {base.version} from <Moment at={base.from} /> to{' '}
                <Moment at={base.to} />.
              </>
            )}
          </p>
        </div>
        <div className="flex max-w-full flex-wrap gap-x-3 gap-y-2">
          {SIDES.map((side) => (
            <label key={side} className="flex items-center gap-2 text-soft capitalize">
              {side}
              <select
                value={comparison[side].version}
                onChange={({ target }) => choose(side, target.value)}
                className="control max-w-36 text-ink"
              >
                {versions.map((version) => (
                  <option key={version} value={version}>
                    {version}
                  </option>
                ))}
              </select>
            </label>
          ))}
        </div>
      </div>
      <div aria-busy={live.loading} className="panel flex flex-col transition-opacity aria-busy:opacity-50">
        {tools.length === 0 ? (
          <Nothing>Neither version has a call that is still kept.</Nothing>
        ) : (
          <table className="figures" aria-label="Tools">
            <thead>
              <tr>
                <th scope="col" className="words">
                  Tool
                </th>
                <th scope="col" className="words">
                  Version
                </th>
                <FigureHeaders />
              </tr>
            </thead>
            {tools.map((tool) => (
              <tbody key={tool.name} className="border-t border-line max-lg:first-of-type:border-t-0">
                {SIDES.map((side) => (
                  <tr key={side} className="border-t-0">
                    {side === 'candidate' && (
                      <th scope="rowgroup" rowSpan={2} className="words lg:w-1/3">
                        <Link href={toolHref({ ...of, tool: tool.name })} prefetch={false} className="name">
                          {tool.name}
                        </Link>{' '}
                        <Badge tone={RESULTS[tool.verdict].tone}>{RESULTS[tool.verdict].label}</Badge>
                        <p className="mt-0.5 text-xs text-soft first-letter:uppercase">{tool.reason}</p>
                      </th>
                    )}
                    <th scope="row" className="words">
                      {comparison[side].version}
                    </th>
                    <FigureCells
                      figures={tool[side]}
                      scope={{ ...of, tool: tool.name, ...comparison[side] }}
                      narrow={['calls', 'timeouts', 'errors', 'p99']}
                    />
                  </tr>
                ))}
              </tbody>
            ))}
          </table>
        )}
      </div>
      <p className="text-xs text-soft">
        For a release gate, the same is{' '}
        <a href={api} className="link">
          in JSON
        </a>
        .
      </p>
    </Shell>
  );
}
