import { type ReactNode, useState } from 'react';
import { formatCount, formatDuration } from '@/lib/model/format';
import type { Source } from '@/lib/views/status/describe-status';
import { Moment } from '../clock';
import { Duration } from '../figures';
import { Nothing, Section } from '../section';

const AHEAD_MS = 2_000;
// Past the alerts' patience for old spans, with room for an exporter's batching.
const LATE_MS = 60_000;

function troublesOf({
  accepted,
  ignored,
  lastIgnored,
  lastRejection,
  leastDelayMs: delay,
}: Source): string[] {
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
  const troubles = troublesOf(source);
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
      {(['Accepted', 'Ignored', 'Rejected'] as const).map((label) => (
        <td key={label} data-label={label}>
          {formatCount(source[label.toLowerCase() as Lowercase<typeof label>])}
        </td>
      ))}
      <td className="max-lg:hidden">
        <Duration ms={leastDelayMs === null ? null : Math.max(0, leastDelayMs)} />
      </td>
      <td data-label="Last seen">
        <Moment at={source.lastAt} seconds />
      </td>
    </tr>
  );
}

export function SourcesTable({ sources }: { sources: Source[] }): ReactNode {
  const [search, setSearch] = useState('');
  const shown = sources.filter(({ service }) => service.toLowerCase().includes(search.trim().toLowerCase()));
  const filter = sources.length > 10 && (
    <input
      type="search"
      aria-label="Filter sources"
      placeholder="Filter sources"
      value={search}
      onChange={({ target }) => setSearch(target.value)}
      className="control w-44 text-sm text-ink placeholder:text-soft max-sm:text-base"
    />
  );
  return (
    <Section title="Spans of the last day, by service" aside={filter}>
      {shown.length === 0 ? (
        <Nothing>Nothing has arrived{search && ' from a service of that name'}.</Nothing>
      ) : (
        <table className="figures">
          <thead>
            <tr>
              {['Service', 'Accepted', 'Ignored', 'Rejected', 'Least delay', 'Last seen'].map((label, at) => (
                <th key={label} scope="col" className={at === 0 ? 'words' : undefined}>
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((source) => (
              <Row key={`${source.environment}\n${source.service}`} source={source} />
            ))}
          </tbody>
        </table>
      )}
    </Section>
  );
}
