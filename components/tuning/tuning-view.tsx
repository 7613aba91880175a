'use client';

import { type ReactNode, useState } from 'react';
import type { FleetAdvice } from '@/lib/advice/advise-fleet';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import type { Remark } from '@/lib/advice/remarks';
import { gainInWords, hasUnusableWait } from '@/lib/advice/words';
import { formatCount, plural } from '@/lib/model/format';
import { SLOW_POLL_MS, useLive } from '../api';
import { Timestamp } from '../clock';
import { Button, FilterBox, matchesFilter, ShowMore } from '../controls';
import { EnvironmentPicker, useIsMixed, useScope } from '../environments';
import { Duration } from '../figures';
import { adviceKey, Link, ServerLink, toQuery } from '../links';
import { EmptyState, Panel } from '../section';
import { Headline } from '../server/advice';
import { Shell } from '../shell';
import { useStableOrder } from '../use-stable-order';
import { useFilterText, useUrl } from '../use-url';
import { AdviceDetail } from './detail';
import { PAGE_ROWS } from './page-rows';

const MAX_ROWS = 1_000;
const SHOWN_LAG_MS = 60_000;
const COLUMNS = 'grid grid-cols-3 gap-x-4 gap-y-1 px-3 lg:grid-cols-[2fr_2fr_5rem_5rem_5rem_2fr]';
const FLAGS: Record<Remark['code'], string> = {
  caller_deadline: 'callers leave first',
  unusable_wait: 'unusable wait',
  needs_job: 'should be a job',
  no_progress: 'no progress',
  runs_on: 'works on after cancel',
};

const isUrgent = (advice: ToolAdvice): boolean => advice.cutsGoodCalls || hasUnusableWait(advice);

function headline({ urgent, changes, notVisible }: FleetAdvice['counts']): string {
  if (urgent > 0) return `${plural(urgent, 'limit')} cut${urgent === 1 ? 's' : ''} good calls`;
  if (changes > 0) return `${plural(changes, 'timeout')} could be better`;
  return notVisible > 0
    ? `The timeouts of ${plural(notVisible, 'tool')} are not visible`
    : 'No timeout needs a change';
}

function Figure({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    <div className="tabular-nums lg:text-right">
      <span className="block text-xs text-soft lg:sr-only">{label}</span>
      {children}
    </div>
  );
}

interface RowProps {
  advice: ToolAdvice;
  now: string;
  isOpen: boolean;
  showEnvironment: boolean;
  toggle: () => void;
}

function Row({ advice: listed, now, isOpen, showEnvironment, toggle }: RowProps): ReactNode {
  // The list and an open row's detail are read at different moments.
  const [detailed, setDetailed] = useState<ToolAdvice>();
  const advice = (isOpen && detailed) || listed;
  const { name, server, environment, kind, auto, samples, p99Ms, limitMs, verdict } = advice;
  const isPastLimit = p99Ms === null && limitMs !== null && (advice.cutsGoodCalls || verdict === 'hangs');
  return (
    <li aria-label={`${server} ${name}`} className="border-t border-line max-lg:first:border-t-0">
      <div className={`${COLUMNS} relative py-2 wrap-anywhere hover:bg-hover`}>
        <div className="max-lg:col-span-full">
          <Button
            aria-expanded={isOpen}
            onClick={toggle}
            className="text-left font-semibold after:absolute after:inset-0"
          >
            <span aria-hidden className="inline-block w-4 text-soft">
              {isOpen ? '▾' : '▸'}
            </span>
            {name}
          </Button>{' '}
          {kind === 'job' && <span className="tag">job</span>} {auto && <span className="tag">auto</span>}
          <div className="pl-4 text-xs text-soft">
            <ServerLink of={advice} className="relative hover:underline" />
            {showEnvironment && ` · ${environment}`}
          </div>
        </div>
        <div className="max-lg:col-span-full max-lg:empty:hidden">
          {gainInWords(advice) && (
            <p className={isUrgent(advice) ? 'font-medium text-bad' : ''}>{gainInWords(advice)}</p>
          )}
          {advice.remarks.length > 0 && (
            <p className="text-xs text-warn">
              {[...new Set(advice.remarks.map(({ code }) => FLAGS[code]))].join(' · ')}
            </p>
          )}
        </div>
        <Figure label="Samples">{formatCount(samples)}</Figure>
        <Figure label="p99">
          <Duration ms={isPastLimit ? limitMs : p99Ms} atLeast={isPastLimit} />
        </Figure>
        <Figure label="Limit">
          <Duration ms={limitMs} />
        </Figure>
        <div className="max-lg:col-span-full lg:pl-4">
          <Headline advice={advice} />
        </div>
      </div>
      {isOpen && (
        <div className="px-3 pt-2 pb-4 lg:px-7">
          <AdviceDetail initial={listed} now={now} onAdvice={setDetailed} />
        </div>
      )}
    </li>
  );
}

export function TuningView({ initial }: { initial: FleetAdvice }): ReactNode {
  const url = useUrl();
  const [search, setSearch] = useFilterText();
  const [count, setCount] = useState(PAGE_ROWS);
  // One server's advice comes whole, since a link can open any row of it.
  const isWhole = url.get('server') !== undefined;
  const part = isWhole ? {} : { q: search.trim(), limit: String(count) };
  const live = useLive(`/api/v1/advice${url.query(['server', 'environment'], part)}`, initial, SLOW_POLL_MS);
  const [first] = useState(initial.advice[0] && adviceKey(initial.advice[0]));
  const { advice: all, counts, asOf, now } = live.data;
  const [rows, holdOrder] = useStableOrder(
    isWhole ? all.filter(({ server, name }) => matchesFilter(`${server} ${name}`, search)) : all,
    adviceKey,
  );
  const matching = isWhole ? rows.length : counts.matching;
  const open = url.get('open') ?? first;
  const showEnvironment = useIsMixed();
  const scope = useScope();

  const emptyText =
    counts.all > 0
      ? 'No tool matches. Clear the filter.'
      : 'No tool has been called yet. Advice begins at 30 calls.';

  return (
    <Shell feeds={[live]} section="tuning">
      <div className="flex flex-wrap items-center gap-2">
        <div className="mr-auto">
          <h1 className="text-lg font-semibold">{counts.all > 0 ? headline(counts) : 'Tuning'}</h1>
          <p className="wrap-anywhere text-soft">
            Timeouts from measured p99, the most to gain first.{' '}
            {url.get('server') && (
              <>
                Only {url.get('server')}.{' '}
                <Link href={`/tuning${toQuery(scope)}`} className="link">
                  Show the fleet
                </Link>
              </>
            )}
          </p>
        </div>
        <FilterBox label="Filter tools" value={search} onChange={setSearch} className="max-sm:w-full" />
        <EnvironmentPicker />
      </div>
      <Panel className="overflow-clip">
        {rows.length === 0 ? (
          <EmptyState>{emptyText}</EmptyState>
        ) : (
          <div aria-hidden className={`${COLUMNS} py-2 text-xs font-medium text-soft max-lg:hidden`}>
            <span className="pl-4">Tool or job</span>
            <span>To gain</span>
            <span className="text-right">Samples</span>
            <span className="text-right">p99</span>
            <span className="text-right">Limit</span>
            <span className="pl-4">Advice</span>
          </div>
        )}
        <ol {...holdOrder}>
          {rows.map(
            (advice, at) =>
              (at < count || adviceKey(advice) === open) && (
                <Row
                  key={adviceKey(advice)}
                  advice={advice}
                  now={now}
                  showEnvironment={showEnvironment}
                  isOpen={adviceKey(advice) === open}
                  toggle={() =>
                    url.set({ open: adviceKey(advice) === open ? 'none' : adviceKey(advice) }, 'replace')
                  }
                />
              ),
          )}
        </ol>
        {matching > count && count < MAX_ROWS && (
          <ShowMore onClick={() => setCount(count + PAGE_ROWS)}>
            Show more of {formatCount(matching)}
          </ShowMore>
        )}
      </Panel>
      {matching > count && count >= MAX_ROWS && (
        <p className="text-xs text-soft">
          These are the first {formatCount(count)} of {formatCount(matching)}. Use the filter to find the
          others.
        </p>
      )}
      {Date.parse(now) - Date.parse(asOf) > SHOWN_LAG_MS && (
        <p className="text-xs text-soft">
          Some servers’ calls since <Timestamp at={asOf} /> are not in this list yet. An open row has them
          all.
        </p>
      )}
    </Shell>
  );
}
