/** The bars, the marks and the slider share one log axis, so they are laid out by hand. */
import { type CSSProperties, type ReactNode, useState } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import { type Distribution, whatIf } from '@/lib/advice/what-if';
import { nounOf } from '@/lib/advice/words';
import { barsOf } from '@/lib/model/bars';
import { formatCount, formatDuration, formatRate, plural } from '@/lib/model/format';
import { binOf, type Histogram } from '@/lib/model/histogram';
import { describeBin, logTicks } from '../charts/chart-props';
import { Legend } from '../charts/legend';

const STEPS = 200;
const SHOWN_CALLERS = 3;
const COLORS = { ok: 'var(--color-ok)', timedOut: 'var(--color-timeout)' };

const LEGEND = [
  { label: 'Finished', color: COLORS.ok },
  { label: 'Cut off', color: COLORS.timedOut },
];

interface Mark {
  label: string;
  ms: number;
  style: string;
}

function marksOf({ p50Ms, p99Ms, limitMs, timeoutMs, budgetMs, callers, kind }: ToolAdvice): Mark[] {
  const marks: [string, number | null, string][] = [
    ['p50', p50Ms, 'border-dotted text-soft'],
    ['p99', p99Ms, 'border-dotted text-soft'],
    ['Budget', budgetMs, 'border-dashed text-soft'],
    ...callers
      .slice(0, SHOWN_CALLERS)
      .map(({ client, deadlineMs }): [string, number | null, string] => [
        `${(client ?? 'A caller').slice(0, 24)} ${kind === 'job' ? 'leaves a wait' : 'leaves'} at`,
        deadlineMs,
        'border-dashed text-warn',
      ]),
    ['Limit', limitMs, 'text-ink'],
    ['Advice', timeoutMs, 'font-semibold text-link'],
  ];
  return marks.flatMap(([label, ms, style]) => (ms ? { label, ms, style } : []));
}

function ticksBetween(from: number, to: number): number[] {
  const multiples = to / from < 20 ? [1, 2, 5] : to / from < 500 ? [1, 3] : [1];
  return logTicks(multiples).filter((ms) => ms > from * 1.15 && ms < to / 1.15);
}

function WhatIf({ advice, distribution, triedMs }: Props & { triedMs: number }): ReactNode {
  const { cut, unknown, isPastLimit, of } = whatIf(distribution, advice.limitMs, triedMs);
  const noun = nounOf(advice);
  const sooner = `${plural(unknown, noun)} ${unknown === 1 ? 'was' : 'were'} cut off sooner, and may have needed longer.`;
  return (
    <output className="block min-h-10 tabular-nums">
      A limit of <strong className="font-semibold">{formatDuration(triedMs)}</strong>
      {isPastLimit
        ? `: unknown, since it is past the present limit. ${sooner}`
        : ` would have cut ${advice.verdict === 'not_visible' ? 'at least ' : ''}${formatCount(cut)} of ${plural(of, noun)} (${formatRate(cut / of)}).`}{' '}
      {!isPastLimit && unknown > 0 && <span className="text-soft">{sooner}</span>}
    </output>
  );
}

interface Props {
  advice: ToolAdvice;
  distribution: Distribution;
}

const histogramOf = (bins: Distribution['finished']): Histogram =>
  new Map(bins.map(([ms, count]) => [binOf(ms), count]));

export function DistributionChart({ advice, distribution }: Props): ReactNode {
  const [tried, setTried] = useState<{ step: number; ms: number }>();
  const bars = barsOf({
    finished: histogramOf(distribution.finished),
    timedOut: histogramOf(distribution.censored),
  });
  if (bars.length === 0) return null;
  const marks = marksOf(advice);
  const from = Math.min(bars[0]!.fromMs, ...marks.map(({ ms }) => ms / 1.3));
  const to = Math.max(bars.at(-1)!.toMs, ...marks.map(({ ms }) => ms * 1.6));
  const placeOf = (ms: number): number => Math.log(ms / from) / Math.log(to / from);
  const left = (ms: number): CSSProperties => ({ left: `${100 * placeOf(ms)}%` });
  const tallest = Math.max(...bars.map(({ ok, timedOut }) => ok + timedOut));
  const triedMs = tried?.ms ?? Math.min(advice.timeoutMs ?? bars.at(-1)!.fromMs, advice.limitMs ?? Infinity);

  return (
    <figure className="flex min-w-0 flex-col gap-1">
      <figcaption className="text-xs text-soft">
        <Legend entries={LEGEND} />
      </figcaption>
      <div
        className="relative mx-2 border-b border-line text-xs"
        style={{ height: `${7 + marks.length}rem` }}
      >
        <div style={left(triedMs)} className="absolute inset-y-0 right-0 bg-hover" />
        {bars.map((bar) => (
          <div
            key={bar.fromMs}
            title={`${describeBin(bar)}: ${formatCount(bar.ok)} finished, ${formatCount(bar.timedOut)} cut off`}
            style={{ ...left(bar.fromMs), width: `${100 * (placeOf(bar.toMs) - placeOf(bar.fromMs))}%` }}
            className="absolute bottom-0 flex h-26 flex-col justify-end pr-px"
          >
            {(['timedOut', 'ok'] as const).map(
              (key) =>
                bar[key] > 0 && (
                  <div
                    key={key}
                    className="min-h-0.5"
                    style={{ height: `${(100 * bar[key]) / tallest}%`, background: COLORS[key] }}
                  />
                ),
            )}
          </div>
        ))}
        {marks.map(({ label, ms, style }, at) => (
          <div
            key={at}
            style={{ ...left(ms), top: `${at}rem` }}
            className={`pointer-events-none absolute bottom-0 border-l ${style}`}
          >
            <span
              className={`absolute z-10 mx-0.5 rounded bg-panel/85 px-1 whitespace-nowrap ${placeOf(ms) > 0.5 ? 'right-0' : ''}`}
            >
              {label} {formatDuration(ms)}
            </span>
          </div>
        ))}
      </div>
      <div aria-hidden className="relative mx-2 h-4 text-[11px] text-soft">
        {ticksBetween(from, to).map((ms) => (
          <span key={ms} style={left(ms)} className="absolute -translate-x-1/2 whitespace-nowrap">
            {formatDuration(ms)}
          </span>
        ))}
      </div>
      <input
        type="range"
        aria-label="Try a limit"
        aria-valuetext={formatDuration(triedMs)}
        max={STEPS}
        value={tried?.step ?? Math.round(STEPS * placeOf(triedMs))}
        onChange={({ target: { valueAsNumber: step } }) =>
          setTried({ step, ms: Number((from * (to / from) ** (step / STEPS)).toPrecision(2)) })
        }
        className="m-0 h-7 w-full accent-link"
      />
      <WhatIf advice={advice} distribution={distribution} triedMs={triedMs} />
    </figure>
  );
}
