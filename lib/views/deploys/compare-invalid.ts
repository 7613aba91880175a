/** Whether a new version refuses calls that the old one took, as when it renames an argument or drops a tool. */
import { isOneClient, totalOf } from '../../model/clients-at-fault';
import { formatRate } from '../../model/format';
import type { Share } from '../../model/g-statistic';
import { OTHER } from '../../model/names';
import { callsIn } from '../../model/stats';
import type { Tally } from '../../model/tally';
import type { AlikeCalls } from '../../store/calls/groups';
import { isHigher } from './compare-tool';

// Models get arguments wrong at a rate that moves with their prompts, so a smaller rise says nothing of a version.
const MIN_RISE = { known: 0.2, newTool: 0.5 };

type ClientShare = Share & { seriesId: number; client: string | null };

/** How many of each client's calls to each tool were invalid. */
export function invalidCallsIn(all: readonly AlikeCalls[]): ClientShare[] {
  if (!all.some(({ outcome }) => outcome === 'caller_error')) return [];
  return all.map(({ seriesId, client, outcome, calls }) => ({
    seriesId,
    client,
    calls,
    bad: outcome === 'caller_error' ? calls : 0,
  }));
}

/** The reason for which the candidate is worse, if it is. Calls to unknown tools are a share of all calls. */
export function compareInvalid(
  tool: { id: number; name: string },
  base: { own: Tally; all: Tally },
  candidate: readonly ClientShare[],
): string | undefined {
  const isUnknown = tool.name === OTHER;
  const shares = candidate.flatMap((one) =>
    one.seriesId === tool.id ? one : isUnknown ? { ...one, bad: 0 } : [],
  );
  const isNew = !isUnknown && callsIn(base.own) === 0;
  const before = {
    bad: (isNew ? base.all : base.own).caller_error,
    calls: callsIn(isNew || isUnknown ? base.all : base.own),
  };
  const after = totalOf(shares);
  const line = before.bad / before.calls + MIN_RISE[isNew ? 'newTool' : 'known'];
  if (
    !isHigher({ ...after, hidden: 0 }, { ...before, hidden: 0 }) ||
    after.bad < Math.min(1, line) * after.calls ||
    isOneClient(shares, line)
  )
    return undefined;
  const what = isUnknown ? 'all calls name an unknown tool' : 'calls are refused as invalid';
  return `${formatRate(after.bad / after.calls)} of ${what}, against ${formatRate(before.bad / before.calls)}`;
}
