import { type ReactNode, useState } from 'react';
import { formatCount, formatDuration } from '@/lib/model/format';
import type { Source } from '@/lib/views/status/describe-status';
import { Timestamp } from '../clock';
import { FilterBox, matchesFilter } from '../controls';
import { Duration } from '../figures';
import { Section } from '../section';
import { Table, textColumn } from '../table';

const AHEAD_MS = 2_000;
// Spans this late are too old for the alerts. The figure leaves room for an exporter's batching.
const LATE_MS = 60_000;

const COLUMNS = [textColumn('Service'), 'Accepted', 'Ignored', 'Rejected', 'Least delay', 'Last seen'];

function describeTroubles(source: Source): string[] {
  const { accepted, ignored, lastIgnored, lastRejection, leastDelayMs: delay } = source;
  return [
    lastRejection && `Rejected, most recently because ${lastRejection}.`,
    accepted === 0 && ignored > 0 && `All ignored, most recently because ${lastIgnored}.`,
    delay !== null && delay < -AHEAD_MS && `Its clock is at least ${formatDuration(-delay)} ahead.`,
    delay !== null &&
      delay > LATE_MS &&
      `Spans arrive ${formatDuration(delay)} after they end: its clock is behind, or something holds them.`,
  ].filter((note) => typeof note === 'string');
}

function Row({ source }: { source: Source }): ReactNode {
  const { service, environment, dialect, ignored, lastIgnored, leastDelayMs } = source;
  const troubles = describeTroubles(source);
  return (
    <tr>
      <th scope="row" className="words lg:w-1/2">
        <span className="font-semibold">{service}</span> <span className="tag">{environment}</span>{' '}
        <span className="text-xs text-soft">{dialect}</span>
        {troubles.length > 0 ? (
          <p className="text-xs font-medium text-warn">{troubles.join(' ')}</p>
        ) : (
          ignored > 0 && (
            <p className="text-xs text-soft">Some are ignored, most recently because {lastIgnored}.</p>
          )
        )}
      </th>
      <td data-label="Accepted">{formatCount(source.accepted)}</td>
      <td data-label="Ignored">{formatCount(ignored)}</td>
      <td data-label="Rejected">{formatCount(source.rejected)}</td>
      <td className="max-lg:hidden">
        <Duration ms={leastDelayMs === null ? null : Math.max(0, leastDelayMs)} />
      </td>
      <td data-label="Last seen">
        <Timestamp at={source.lastAt} seconds />
      </td>
    </tr>
  );
}

export function SourcesTable({ sources }: { sources: Source[] }): ReactNode {
  const [search, setSearch] = useState('');
  const shown = sources.filter(({ service }) => matchesFilter(service, search));
  const filter = sources.length > 10 && (
    <FilterBox label="Filter sources" value={search} onChange={setSearch} className="text-sm text-ink" />
  );
  return (
    <Section
      title="Spans of the last day, by service"
      aside={filter}
      empty={shown.length === 0 && `Nothing has arrived${search && ' from a service of that name'}.`}
    >
      <Table columns={COLUMNS}>
        {shown.map((source) => (
          <Row key={`${source.environment}\n${source.service}`} source={source} />
        ))}
      </Table>
    </Section>
  );
}
