'use client';

import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatAge, formatCount } from '@/lib/model/format';
import { describeObjective } from '@/lib/model/objective';
import { DAY, iso, MINUTE } from '@/lib/model/time';
import type { Review } from '@/lib/views/review/review-schema';
import {
  achievedOrNone,
  ageOrNone,
  budgetOrNone,
  changeOf,
  daysOf,
  emptyWordsOf,
  trendOf,
  WEEK_FIGURES,
} from '@/lib/views/review/review-words';
import { useLive } from '../api';
import { Badge } from '../badges';
import { Timestamp } from '../clock';
import { Button } from '../controls';
import { useRuleLabels } from '../layout-context';
import { Link, objectiveHref, toolHref, tuningHref } from '../links';
import { Section } from '../section';
import { CopyButton } from '../snippet';
import { SyntheticNote } from '../synthetic-note';
import { Table, textColumn } from '../table';
import { useUrl } from '../use-url';
import { Budget, Caveat } from './budget';
import { FLEET_FILTERS, hasSeveralEnvironments, ObjectivesLayout } from './objectives-layout';

type PartProps = Review & { tagOf: (row: { environment: string }) => ReactNode };

const firstOf = (shown: number, all: number): string =>
  shown < all ? `: ${formatCount(shown)} of ${formatCount(all)}` : '';

function Figures(review: Review): ReactNode {
  const { week, before } = review;
  return (
    <Section
      title="The week against the one before"
      aside={week.caveat && `More calls may have failed: ${week.caveat}`}
    >
      <dl className="grid grid-cols-2 gap-x-4 gap-y-3 px-3 pt-1 pb-3 @max-[18rem]:grid-cols-1! sm:grid-cols-4 xl:flex xl:justify-between">
        {WEEK_FIGURES.map((figure) => {
          const trend = trendOf(figure, review);
          return (
            <div key={figure.label} className="tabular-nums">
              <dt className="text-xs text-soft">{figure.label}</dt>
              <dd className="font-medium sm:text-lg">{figure.show(week)}</dd>
              <dd className="text-xs text-soft">
                {trend && (
                  <span className={trend === 'worse' ? 'font-medium text-bad' : 'text-good'}>{trend}; </span>
                )}
                was {figure.show(before)}
              </dd>
            </div>
          );
        })}
      </dl>
    </Section>
  );
}

function Budgets({ budgets, objectives, tagOf, ...review }: PartProps): ReactNode {
  return (
    <Section
      title="Budgets"
      aside={`The least left first${firstOf(budgets.length, objectives)}`}
      empty={budgets.length === 0 && emptyWordsOf(review).budgets}
    >
      <Table
        columns={[
          textColumn('Objective'),
          'Budget left',
          'A week before',
          'Good this week',
          'The week before',
        ]}
      >
        {budgets.map((one) => (
          <tr key={objectiveHref(one)}>
            <th scope="row" className="words">
              <Link href={objectiveHref(one)} className="name">
                {one.server}
                {one.tool && `: ${one.tool}`}
              </Link>{' '}
              {tagOf(one)} <span className="text-xs text-soft">{describeObjective(one)}</span>
              <Caveat caveat={one.caveat} />
            </th>
            <td data-label="Budget left">
              <Budget left={one.week.budgetLeft} caveat={one.caveat} />
            </td>
            <td data-label="Before" className="text-soft">
              {budgetOrNone(one.before.budgetLeft)}
            </td>
            <td data-label="Good">{achievedOrNone(one.week.achieved)}</td>
            <td data-label="Before" className="text-soft">
              {achievedOrNone(one.before.achieved)}
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}

function Incidents({ incidents, tagOf, ...review }: PartProps): ReactNode {
  const ruleLabels = useRuleLabels();
  return (
    <Section
      title="Incidents"
      aside={`Critical first, then the longest${firstOf(incidents.length, review.week.incidents)}`}
      empty={incidents.length === 0 && emptyWordsOf(review).incidents}
    >
      <Table columns={[textColumn('Incident'), 'Began', 'Lasted', 'Acknowledged in']}>
        {incidents.map((one) => (
          <tr key={one.id}>
            <th scope="row" className="words">
              {one.severity === 'critical' ? (
                <Badge tone="bad">Critical</Badge>
              ) : (
                <Badge tone="warn">Warning</Badge>
              )}{' '}
              <Link href={`/alerts/${one.id}`} className="name">
                {one.server}: {ruleLabels[one.rule]}
              </Link>{' '}
              {tagOf(one)}
              <p className="mt-0.5 text-xs text-soft">
                {[one.summary, one.cause].filter(Boolean).join('. ')}
              </p>
            </th>
            <td data-label="Began">
              <Timestamp at={one.since} className="max-lg:whitespace-normal" />
            </td>
            <td data-label="Lasted" className="max-lg:whitespace-normal">
              {formatAge(one.lastedMs)}
              {one.isFiring && ' so far'}
            </td>
            <td data-label="Acknowledged in" className="max-lg:col-span-2">
              {ageOrNone(one.acknowledgeMs)}
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}

function Regressions({ regressions, tagOf, ...review }: PartProps): ReactNode {
  const range = { from: review.before.from, to: review.isCurrent ? undefined : review.week.to };
  return (
    <Section title="Worst regressions" empty={regressions.length === 0 && emptyWordsOf(review).regressions}>
      <ul>
        {regressions.map((one) => (
          <li key={one.kind + toolHref(one)} className="list-row py-2 wrap-anywhere">
            <Link href={toolHref(one, range)} className="name">
              {one.server}: {one.tool}
            </Link>{' '}
            {tagOf(one)}
            <p>{isolate(one.sentence)}</p>
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Timeouts({ timeouts, tagOf, ...review }: PartProps): ReactNode {
  return (
    <Section
      title="Timeouts most worth changing"
      empty={timeouts.length === 0 && emptyWordsOf(review).timeouts}
    >
      <ul>
        {timeouts.map((one) => (
          <li key={tuningHref(one)} className="list-row py-2 wrap-anywhere">
            <Link href={tuningHref(one)} className="name">
              {one.server}: {one.name}
            </Link>{' '}
            {tagOf(one)}
            <p>{changeOf(one)}</p>
            <p className="text-xs text-soft">{one.gain}</p>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function ReviewView({ initial }: { initial: Review }): ReactNode {
  const url = useUrl();
  const live = useLive(`/api/v1/review${url.query([...FLEET_FILTERS, 'to'])}`, initial, MINUTE);
  const review = live.data;
  const { week, before, isCurrent, budgets, incidents, regressions, timeouts, now } = review;
  const showEnvironment = hasSeveralEnvironments([...budgets, ...incidents, ...regressions, ...timeouts]);
  const part = {
    ...review,
    tagOf: ({ environment }: { environment: string }) =>
      showEnvironment && <span className="tag">{environment}</span>,
  };
  const next = iso(Date.parse(week.to) + 7 * DAY);
  return (
    <ObjectivesLayout tab="Weekly review" heading={daysOf(week)} feed={live}>
      <div className="flex flex-wrap items-center gap-2">
        <Button onClick={() => url.set({ to: week.from.slice(0, 10) })}>Earlier</Button>
        {!isCurrent && (
          <Button onClick={() => url.set({ to: next > now ? undefined : next.slice(0, 10) })}>Later</Button>
        )}
        <CopyButton text={review.markdown}>Copy as Markdown</CopyButton>
        <span className="text-xs text-soft">Days are in UTC{isCurrent && ', and the last is not over'}.</span>
      </div>
      <div aria-busy={live.loading} className="flex flex-col gap-4 dim-while-busy">
        <Figures {...review} />
        <Budgets {...part} />
        <Incidents {...part} />
        <div
          className={`grid items-start gap-4 ${regressions.length > 0 && timeouts.length > 0 ? 'lg:grid-cols-2' : ''}`}
        >
          <Regressions {...part} />
          <Timeouts {...part} />
        </div>
      </div>
      <SyntheticNote until={[review.syntheticUntil]} from={before.from} />
    </ObjectivesLayout>
  );
}
