import { type ReactNode, useState } from 'react';
import { formatCount, plural } from '@/lib/model/format';
import type { ErrorGroup, ErrorGroups as Groups } from '@/lib/views/server/group-errors';
import { NO_MESSAGE } from '@/lib/model/error-groups';
import { Timestamp } from '../clock';
import { ShowMore } from '../controls';
import { Bars } from '../fleet/sparkline';
import { CallsLink, type Params } from '../links';
import { ENDINGS, OUTCOME_STYLES, OutcomeMark } from '../outcomes';
import { Section } from '../section';
import { Table, textColumn } from '../table';
import { useStableOrder } from '../use-stable-order';

const FIRST_ROWS = 5;
const COLUMNS = [textColumn('Message'), textColumn('Outcome'), 'Calls', 'Trend', 'First seen', 'Last seen'];

const keyOf = ({ outcome, message }: ErrorGroup): string => `${outcome} ${message}`;

function Row({ group, scope }: { group: ErrorGroup; scope: Params | undefined }): ReactNode {
  const { outcome, message, calls, trend, firstAt, lastAt, broughtBy } = group;
  const text =
    message === NO_MESSAGE ? (
      <span>
        {ENDINGS[outcome]}
        {outcome === 'error' && ', with no message'}
      </span>
    ) : (
      <bdi>{message}</bdi>
    );
  return (
    <tr className={scope ? 'relative hover:bg-hover' : undefined}>
      <th scope="row" className="words lg:w-full">
        {scope ? (
          <CallsLink filter={{ ...scope, outcome, error: message }} className="after:absolute after:inset-0">
            {text}
          </CallsLink>
        ) : (
          text
        )}{' '}
        {broughtBy && (
          <span className="rounded bg-warn-wash px-1.5 text-xs font-medium text-warn">
            new in <bdi>{broughtBy}</bdi>
          </span>
        )}
      </th>
      <td className="text-left max-lg:col-span-3 @max-[18rem]:col-span-1!">
        <OutcomeMark outcome={outcome} />
      </td>
      <td className="max-lg:text-right">{formatCount(calls)}</td>
      <td className="align-middle max-lg:hidden">
        <Bars
          label={`${plural(calls, 'call')} over time`}
          layers={[[trend, OUTCOME_STYLES[outcome].color]]}
          className="h-5 w-28"
        />
      </td>
      <td data-label="First seen" className="max-lg:col-span-2">
        <Timestamp at={firstAt} />
      </td>
      <td data-label="Last seen" className="max-lg:col-span-2">
        <Timestamp at={lastAt} seconds />
      </td>
    </tr>
  );
}

/** `scope` selects the calls that were looked at. It is undefined once they have expired. */
export function ErrorGroups({ errors, scope }: { errors: Groups; scope: Params | undefined }): ReactNode {
  const { from, to, countedFrom, keptFrom, others } = errors;
  const [showsAll, setShowsAll] = useState(false);
  const [groups, holdOrder] = useStableOrder(errors.groups, keyOf);
  const isCut = countedFrom > from;
  const counted = scope && isCut ? { ...scope, range: undefined, from: countedFrom, to } : scope;
  const aside = isCut ? (
    <>
      Counted since <Timestamp at={countedFrom} seconds />, since there are so many
    </>
  ) : (
    keptFrom && (
      <>
        Calls from before <Timestamp at={keptFrom} /> have expired, and are not counted here
      </>
    )
  );
  return (
    <Section
      title="Errors"
      aside={aside}
      empty={
        groups.length === 0 &&
        `No call ${keptFrom ? 'that is still kept ' : ''}shows a failure in this range.`
      }
    >
      <Table columns={COLUMNS} body={holdOrder}>
        {groups.slice(0, showsAll ? undefined : FIRST_ROWS).map((group) => (
          <Row key={keyOf(group)} group={group} scope={counted} />
        ))}
      </Table>
      {showsAll && others.groups > 0 && (
        <p className="border-t border-line px-3 py-2 text-xs text-soft">
          {plural(others.calls, 'call')} had {formatCount(others.groups)} rarer errors.
        </p>
      )}
      {groups.length > FIRST_ROWS && (
        <ShowMore onClick={() => setShowsAll(!showsAll)}>
          {showsAll
            ? `Show the commonest ${FIRST_ROWS}`
            : `Show ${groups.length} of ${plural(groups.length + others.groups, 'error')}`}
        </ShowMore>
      )}
    </Section>
  );
}
