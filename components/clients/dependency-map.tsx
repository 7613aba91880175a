import type { ReactNode } from 'react';
import { serversToMap } from '@/lib/model/dependency-map';
import { formatDuration, plural } from '@/lib/model/format';
import { MIN_BAD } from '@/lib/model/trouble';
import type { Client, Dependency } from '@/lib/views/clients/list-clients';
import { clientsHref, Link, type Params, ServerLink } from '../links';
import { Section } from '../section';

const SHOWN = { clients: 10, servers: 14 };
const TONES = { bad: 'var(--color-timeout)', warn: 'var(--color-error)', fine: 'var(--color-ok)' };

/** One success in a hundred is past the usual p99 on any day, and so is no trouble. */
function toneOf({
  bad,
  calls,
  openCircuits,
  waitingLostMs,
  waitingLostCalls,
}: Dependency): keyof typeof TONES {
  const troubled = Math.max(bad, waitingLostMs > 0 ? waitingLostCalls - 0.01 * calls : 0);
  const share = troubled >= MIN_BAD ? troubled / calls : 0;
  return openCircuits.length > 0 || share >= 0.05 ? 'bad' : share >= 0.02 ? 'warn' : 'fine';
}

/** Every row is as tall as the longest name needs, so that the lines can be drawn without measuring. */
function Column({ children, className }: { children: ReactNode[]; className: string }): ReactNode {
  return (
    <ul
      className={`grid min-w-0 auto-rows-fr grid-cols-1 items-center *:my-1.5 *:line-clamp-4 *:wrap-anywhere ${className}`}
    >
      {children}
    </ul>
  );
}

/** Clients stand on the left and servers on the right. A line is as thick as the waiting that was lost on it. */
export function DependencyMap({
  clients: all,
  range,
  showEnvironment,
}: {
  clients: readonly Client[];
  range: Params;
  showEnvironment: boolean;
}): ReactNode {
  const clients = all.slice(0, SHOWN.clients);
  const { servers, isCut: hasMore } = serversToMap(clients, SHOWN.servers);
  const links = servers.flatMap((server, to) => server.links.map((link) => ({ ...link, to })));
  const mostMs = Math.max(1, ...links.map(({ dependency }) => dependency.waitingLostMs));
  const isCut =
    hasMore ||
    all.length > clients.length ||
    clients.some(({ serverCount, servers: own }) => serverCount > own.length);
  const tag = (environment: string): ReactNode =>
    showEnvironment && <span className="text-xs text-soft"> {environment}</span>;
  return (
    <Section
      title="Who depends on what"
      aside={`Thicker lines lost more waiting, and coloured ones are in trouble.${isCut ? ' Only the worst are drawn.' : ''}`}
    >
      <div className="mx-auto grid w-full max-w-4xl grid-cols-[minmax(0,3fr)_minmax(0,2fr)_minmax(0,4fr)] gap-x-2 px-3 pt-1 pb-3 leading-4 max-sm:text-xs sm:grid-cols-3">
        <Column className="text-right">
          {clients.map(({ name, environment }) => (
            <li key={`${environment}\n${name}`} title={name}>
              <Link href={clientsHref({ client: name, environment, ...range })} className="name">
                {name}
              </Link>
              {tag(environment)}
            </li>
          ))}
        </Column>
        <svg
          aria-hidden
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          className="h-0 min-h-full w-full"
          fill="none"
        >
          {links
            // The worst are drawn last, and so on top.
            .toSorted((a, b) => a.dependency.waitingLostMs - b.dependency.waitingLostMs)
            .map(({ from, to, dependency }) => {
              const [left, right] = [
                (100 * (from + 0.5)) / clients.length,
                (100 * (to + 0.5)) / servers.length,
              ];
              return (
                <path
                  key={`${from} ${to}`}
                  d={`M0 ${left}C50 ${left} 50 ${right} 100 ${right}`}
                  vectorEffect="non-scaling-stroke"
                  stroke={TONES[toneOf(dependency)]}
                  strokeWidth={1 + 7 * Math.sqrt(dependency.waitingLostMs / mostMs)}
                  strokeOpacity={0.8}
                >
                  <title>{`${clients[from]!.name} to ${dependency.server}: ${plural(dependency.calls, 'call')}, ${formatDuration(dependency.waitingLostMs)} lost`}</title>
                </path>
              );
            })}
        </svg>
        <Column className="">
          {servers.map(({ key, lostMs, links: own }) => {
            const { dependency } = own[0]!;
            const isBad = own.some((link) => toneOf(link.dependency) === 'bad');
            return (
              <li key={key} title={dependency.server}>
                <ServerLink of={dependency} range={range} />
                {tag(dependency.environment)}{' '}
                {lostMs > 0 && (
                  <span
                    className={`text-xs whitespace-nowrap tabular-nums ${isBad ? 'font-medium text-bad' : 'text-soft'}`}
                  >
                    {formatDuration(lostMs)} lost
                  </span>
                )}
              </li>
            );
          })}
        </Column>
      </div>
    </Section>
  );
}
