import type { ReactNode } from 'react';
import { describeObjective } from '@/lib/model/objective';
import type { ObjectiveList } from '@/lib/views/objectives/list-objectives';
import { useLive } from '../api';
import { Link, objectiveHref, type ServerRef, toQuery } from '../links';
import { Budget } from './budget';
import { BUDGET_POLL_MS } from './objectives-layout';

/** One line for each objective of a server, on its page. */
export function ServerObjectives({ of, initial }: { of: ServerRef; initial: ObjectiveList }): ReactNode {
  const { objectives } = useLive(`/api/v1/objectives${toQuery({ ...of })}`, initial, BUDGET_POLL_MS).data;
  return objectives.map((one) => (
    <p key={one.tool} className="wrap-anywhere">
      <span className="text-soft">Objective{one.tool && ` of ${one.tool}`}</span>{' '}
      <Link href={objectiveHref(one)} className="name py-1 font-medium">
        {describeObjective(one)}
      </Link>
      <span className="text-soft">, budget left</span> <Budget left={one.budgetLeft} caveat={one.caveat} />
    </p>
  ));
}
