'use client';

import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { nameKinds } from '@/lib/model/visibility';
import type { Comparison } from '@/lib/views/deploys/compare';
import type { ComparisonResult } from '@/lib/views/deploys/compare-tool';
import { SLOW_POLL_MS, useLive } from '../api';
import { Badge, type Tone } from '../badges';
import { Timestamp } from '../clock';
import { Select } from '../controls';
import { FIGURE_COLUMNS, FigureCells } from '../figures';
import { Link, serverApi, ServerLink, toolHref } from '../links';
import { Panel } from '../section';
import { Shell } from '../shell';
import { Table, textColumn } from '../table';
import { useUrl } from '../use-url';

const RESULTS: Record<ComparisonResult, { label: string; tone: Tone; against: string }> = {
  worse: { label: 'Worse', tone: 'bad', against: 'is worse than' },
  not_visible: { label: 'Not visible', tone: 'warn', against: 'cannot be shown to be as good as' },
  too_few: { label: 'Undecided', tone: 'quiet', against: 'has too few calls to set against' },
  better: { label: 'Better', tone: 'quiet', against: 'is better than' },
  same: { label: 'Same', tone: 'quiet', against: 'shows no difference from' },
};

const COLUMNS = [textColumn('Version'), ...FIGURE_COLUMNS];
const KINDS = { tools: 'Tool', jobs: 'Job', methods: 'Method' };
const SIDES = ['candidate', 'base'] as const;

const period = ({ from, to }: Comparison['base']): ReactNode => (
  <>
    from <Timestamp at={from} /> to <Timestamp at={to} />
  </>
);

function Rows({ comparison, kind }: { comparison: Comparison; kind: keyof typeof KINDS }): ReactNode {
  const of = { server: comparison.name, environment: comparison.environment };
  const isTool = kind === 'tools';
  return (
    <Table aria-label={`${KINDS[kind]}s`} columns={[textColumn(KINDS[kind]), ...COLUMNS]} body={false}>
      {comparison[kind].map((tool) => (
        <tbody key={tool.name} className="border-t border-line max-lg:first-of-type:border-t-0">
          {SIDES.map((side) => (
            <tr key={side} className="border-t-0">
              {side === 'candidate' && (
                <th scope="rowgroup" rowSpan={2} className="words lg:w-1/3">
                  {isTool ? (
                    <Link href={toolHref({ ...of, tool: tool.name })} className="name">
                      {tool.name}
                    </Link>
                  ) : (
                    <>
                      <span className="name">{tool.name}</span>{' '}
                      {kind === 'jobs' && <span className="tag">jobs</span>}
                    </>
                  )}{' '}
                  <Badge tone={RESULTS[tool.verdict].tone}>{RESULTS[tool.verdict].label}</Badge>
                  <p className="mt-0.5 text-xs text-soft first-letter:uppercase">{isolate(tool.reason)}</p>
                </th>
              )}
              <th scope="row" className="words">
                {comparison[side].version}
              </th>
              <FigureCells
                figures={tool[side]}
                scope={
                  kind === 'jobs'
                    ? undefined
                    : { ...of, [isTool ? 'tool' : 'method']: tool.name, ...comparison[side] }
                }
                narrow={['calls', 'timeouts', 'errors', 'p99']}
              />
            </tr>
          ))}
        </tbody>
      ))}
    </Table>
  );
}

export function CompareView({ initial }: { initial: Comparison }): ReactNode {
  const url = useUrl();
  const of = { server: initial.name, environment: initial.environment };
  const api = serverApi(of, '/compare', { candidate: url.get('candidate'), base: url.get('base') });
  const live = useLive(api, initial, SLOW_POLL_MS);
  const comparison = live.data;
  const { base, candidate, versions, verdict: result, tools, sideBySide, notVisible } = comparison;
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
            <ServerLink of={of} /> <bdi>{candidate.version}</bdi> {RESULTS[result].against}{' '}
            <bdi>{base.version}</bdi>
          </h1>
          <p className="mt-1 text-soft">
            {sideBySide ? (
              <>Both are running side by side, so both are taken {period(candidate)}.</>
            ) : (
              <>
                <bdi>{candidate.version}</bdi> is taken {period(candidate)}, and <bdi>{base.version}</bdi>{' '}
                {period(base)}.
              </>
            )}
          </p>
          {notVisible.length > 0 && (
            <p className="mt-1 text-warn">
              The comparison is partial: {nameKinds(notVisible)} are not visible.
            </p>
          )}
        </div>
        <div className="flex max-w-full flex-wrap gap-x-3 gap-y-2">
          {SIDES.map((side) => (
            <label key={side} className="flex items-center gap-2 text-soft capitalize">
              {side}
              <Select
                value={comparison[side].version}
                options={versions.map((version) => [version, version] as const)}
                onChange={(version) => choose(side, version)}
                className="max-w-36 text-ink"
              />
            </label>
          ))}
        </div>
      </div>
      <Panel
        aria-busy={live.loading}
        className="dim-while-busy"
        empty={tools.length === 0 && 'Neither version has a tool call that is still kept.'}
      >
        <Rows comparison={comparison} kind="tools" />
      </Panel>
      {(['jobs', 'methods'] as const).map(
        (kind) =>
          comparison[kind].length > 0 && (
            <Panel key={kind} aria-busy={live.loading} className="dim-while-busy">
              <Rows comparison={comparison} kind={kind} />
            </Panel>
          ),
      )}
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
