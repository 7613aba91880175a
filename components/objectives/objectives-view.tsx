'use client';

import { type ReactNode, useState } from 'react';
import { formatCount, plural } from '@/lib/model/format';
import { describeObjective, formatAchieved, formatTarget } from '@/lib/model/objective';
import type { ObjectiveList, ObjectiveView } from '@/lib/views/objectives/list-objectives';
import { useLive } from '../api';
import { Button, ShowMore } from '../controls';
import { DialogButton } from '../dialog';
import { NoData } from '../figures';
import { objectiveKey, ServerLink } from '../links';
import { Panel, Section } from '../section';
import { SyntheticNote } from '../synthetic-note';
import { useStableOrder } from '../use-stable-order';
import { useUrl } from '../use-url';
import { Budget, BurnDownLine, Caveat } from './budget';
import { ObjectiveDetail } from './objective-detail';
import { ObjectiveDialog } from './objective-dialog';
import { BUDGET_POLL_MS, FLEET_FILTERS, hasSeveralEnvironments, ObjectivesLayout } from './objectives-layout';

const PAGE_ROWS = { objectives: 50, suggestions: 10 };
const COLUMNS =
  'grid grid-cols-3 items-center gap-x-4 gap-y-1 px-3 @max-[18rem]:grid-cols-2 lg:grid-cols-[1fr_7rem_10rem_11rem_10rem]';
const NO_ROW = 'none';

function headline(all: readonly ObjectiveView[]): string {
  const overspent = all.filter(({ budgetLeft }) => (budgetLeft ?? 0) < 0).length;
  if (overspent > 0)
    return `${formatCount(overspent)} of ${plural(all.length, 'budget')} ${overspent === 1 ? 'is' : 'are'} overspent`;
  return all.length === 0 ? 'No objective is set' : `${plural(all.length, 'objective')}, none overspent`;
}

function Figure({ label, note, children }: { label: string; note?: string; children: ReactNode }): ReactNode {
  return (
    <div className="self-start tabular-nums lg:text-right">
      <span className="block text-xs text-soft lg:sr-only">{label}</span>
      {children}
      <span className="block text-xs text-soft">{note}</span>
    </div>
  );
}

interface RowProps {
  objective: ObjectiveView;
  isOpen: boolean;
  showEnvironment: boolean;
  toggle: () => void;
}

function Row({ objective, isOpen, showEnvironment, toggle }: RowProps): ReactNode {
  const { server, environment, tool, owner, days, calls, bad, allowed, achieved, budgetLeft, caveat } =
    objective;
  const name = tool === null ? server : `${server}: ${tool}`;
  return (
    <li aria-label={name} className="border-t border-line max-lg:first:border-t-0">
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
          {showEnvironment && <span className="tag">{environment}</span>}
          <div className="pl-4">
            <p className="text-xs text-soft">
              {describeObjective(objective)} over {plural(days, 'day')}
              {owner && ` · ${owner}`}
            </p>
            <Caveat caveat={caveat} />
          </div>
        </div>
        <Figure label="Budget left" note={(budgetLeft ?? 0) < 0 ? 'overspent' : undefined}>
          <Budget left={budgetLeft} caveat={caveat} />
        </Figure>
        <Figure label="Bad calls" note={`of ${formatCount(Math.floor(allowed))} allowed`}>
          {formatCount(bad)}
        </Figure>
        <Figure label="Good" note={`of ${plural(calls, 'call')}`}>
          {achieved === null ? <NoData title="No calls" /> : formatAchieved(achieved)}
        </Figure>
        <div className="pl-4 max-lg:hidden">
          <BurnDownLine burnDown={objective.burnDown} />
        </div>
      </div>
      {isOpen && (
        <div className="px-3 pt-2 pb-4 lg:px-7">
          <ObjectiveDetail objective={objective} />
        </div>
      )}
    </li>
  );
}

function Suggestions({
  suggestions,
  showEnvironment,
}: Pick<ObjectiveList, 'suggestions'> & { showEnvironment: boolean }): ReactNode {
  const [shown, setShown] = useState(PAGE_ROWS.suggestions);
  const [rows, holdOrder] = useStableOrder(suggestions, (one) => objectiveKey({ ...one, tool: null }));
  if (rows.length === 0) return null;
  return (
    <Section
      title="Suggested targets"
      aside="The strictest that the last 30 days met with half of the budget to spare"
    >
      <ul {...holdOrder}>
        {rows.slice(0, shown).map((one) => (
          <li key={objectiveKey({ ...one, tool: null })} className="flex items-center gap-3 list-row py-2">
            <div className="min-w-0 flex-1 wrap-anywhere">
              <ServerLink of={one} /> {showEnvironment && <span className="tag">{one.environment}</span>}
              <p className="text-xs text-soft">
                {formatAchieved(one.achieved!)} of {plural(one.calls, 'call')} were good
              </p>
              <Caveat caveat={one.caveat} />
            </div>
            <span className="font-medium tabular-nums">{formatTarget(one.target)}</span>
            <DialogButton label="Set…" aria-label={`Set an objective for ${one.server}`}>
              <ObjectiveDialog of={one} old={{ target: one.target }} />
            </DialogButton>
          </li>
        ))}
      </ul>
      {rows.length > shown && (
        <ShowMore onClick={() => setShown(shown + PAGE_ROWS.objectives)}>
          Show more of {formatCount(rows.length)}
        </ShowMore>
      )}
    </Section>
  );
}

export function ObjectivesView({ initial }: { initial: ObjectiveList }): ReactNode {
  const url = useUrl();
  const live = useLive(`/api/v1/objectives${url.query(FLEET_FILTERS)}`, initial, BUDGET_POLL_MS);
  const { objectives, suggestions, syntheticUntil } = live.data;
  const [rows, holdOrder] = useStableOrder(objectives, objectiveKey);
  const [shown, setShown] = useState(PAGE_ROWS.objectives);
  // The worst is open at first, and stays open when another overtakes it.
  const [worst] = useState(initial.objectives[0] && objectiveKey(initial.objectives[0]));
  const asked = url.get('open') ?? worst;
  const keys = rows.map(objectiveKey);
  const open = asked === NO_ROW || keys.includes(asked ?? '') ? asked : keys[0];
  const showEnvironment = hasSeveralEnvironments([...objectives, ...suggestions]);
  return (
    <ObjectivesLayout tab="Objectives" heading={headline(objectives)} feed={live}>
      <Panel
        aria-label="Budgets"
        aria-busy={live.loading}
        className="dim-while-busy"
        empty={
          rows.length === 0 &&
          'An objective says what share of calls must succeed. The rest is its budget, and Tailwatch pages when that is spent too fast.'
        }
      >
        <div aria-hidden className={`${COLUMNS} py-2 text-right text-xs font-medium text-soft max-lg:hidden`}>
          <span className="text-left">Objective</span>
          <span>Budget left</span>
          <span>Bad calls</span>
          <span>Good</span>
          <span>Burn-down</span>
        </div>
        <ul {...holdOrder}>
          {rows.map(
            (one, at) =>
              (at < shown || keys[at] === open) && (
                <Row
                  key={keys[at]}
                  objective={one}
                  isOpen={keys[at] === open}
                  showEnvironment={showEnvironment}
                  toggle={() => url.set({ open: keys[at] === open ? NO_ROW : keys[at] }, 'replace')}
                />
              ),
          )}
        </ul>
        {rows.length > shown && (
          <ShowMore onClick={() => setShown(shown + PAGE_ROWS.objectives)}>
            Show more of {formatCount(rows.length)}
          </ShowMore>
        )}
      </Panel>
      <div className="flex empty:hidden">
        <DialogButton label="Add an objective…">
          <ObjectiveDialog />
        </DialogButton>
      </div>
      <Suggestions suggestions={suggestions} showEnvironment={showEnvironment} />
      <SyntheticNote until={[syntheticUntil]} from={objectives[0]?.from ?? live.data.now} />
    </ObjectivesLayout>
  );
}
