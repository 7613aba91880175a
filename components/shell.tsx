import { type ReactNode, useEffect, useState } from 'react';
import { formatAge } from '@/lib/model/format';
import { HOLD_MS } from '@/lib/model/live';
import { ConfigProblemBanner, FailingChannelBanner, FiringBanner } from './alerts/firing';
import { type Freshness, useLive } from './api';
import { formatClock, useInBrowser } from './clock';
import { useScope } from './environments';
import { Footer } from './footer';
import { Link, toQuery } from './links';
import { OverridesBanner } from './overrides/banner';
import { Search } from './search';

/** Says how old a page's figures are, and whether they should have been updated by now. */
function useAge({ updatedAt, failure, everyMs }: Freshness): { age: number; stale: boolean } {
  const [now, setNow] = useState(updatedAt);
  useEffect(() => {
    // A hidden tab is not kept current, so its figures must not count as stale.
    const timer = setInterval(() => !document.hidden && setNow(Date.now()), 1_000);
    return () => clearInterval(timer);
  }, []);
  return { age: now - updatedAt, stale: !!failure || now - updatedAt > HOLD_MS + 5_000 + everyMs };
}

function Updated(freshness: Freshness): ReactNode {
  const inBrowser = useInBrowser();
  const { stale } = useAge(freshness);
  return (
    <p
      className={`flex shrink-0 items-center gap-1.5 text-xs tabular-nums ${stale ? 'text-bad' : 'text-soft'}`}
    >
      <span aria-hidden className={`size-1.5 rounded-full ${stale ? 'bg-bad' : 'bg-good'}`} />
      {stale ? 'Last updated' : 'Updated'} {inBrowser && formatClock(freshness.updatedAt, true)}
    </p>
  );
}

const HEALTH_POLL_MS = 2_000;

function Alarm({ children }: { children: ReactNode }): ReactNode {
  return (
    <p
      role="alert"
      className="sticky top-0 z-30 bg-[#b3231b] px-4 py-2.5 text-center wrap-anywhere text-white"
    >
      {children}
    </p>
  );
}

function NotLive(freshness: Freshness): ReactNode {
  const { age, stale } = useAge(freshness);
  // On a full disk pages still load but nothing new is stored, so health is checked separately.
  const health = useLive('/api/health', {}, HEALTH_POLL_MS);
  if (stale)
    return (
      <Alarm>
        <strong>Not live: {freshness.failure ?? 'Tailwatch is slow to answer'}.</strong> These figures are{' '}
        <span aria-live="off">{formatAge(age)}</span> old. Retrying.
      </Alarm>
    );
  return (
    health.failure && (
      <Alarm>
        <strong>Not live: {health.failure}.</strong> New calls are missing here, and page no one.
      </Alarm>
    )
  );
}

const SECTIONS = {
  servers: ['Servers', '/'],
  clients: ['Clients', '/clients'],
  calls: ['Calls', '/calls'],
  jobs: ['Jobs', '/jobs'],
  alerts: ['Alerts', '/alerts'],
  tuning: ['Tuning', '/tuning'],
  objectives: ['Objectives', '/objectives'],
  status: ['Status', '/status'],
} as const;

/** The entries fit one line of a phone. With large text they wrap, so that each stays in sight. */
function Navigation({ section, query }: Pick<Props, 'section'> & { query: string }): ReactNode {
  return (
    <nav
      aria-label="Sections"
      className="flex min-w-0 flex-wrap max-lg:order-last max-lg:-mx-1.5 max-lg:w-[calc(100%+0.75rem)] lg:flex-1 xl:gap-x-2"
    >
      {Object.entries(SECTIONS).map(([key, [label, path]]) => (
        <Link
          key={key}
          href={path + query}
          aria-current={key === section ? 'page' : undefined}
          className="flex h-[max(2.25em,36px)] items-center border-y-2 border-transparent px-0.5 text-soft max-sm:grow max-sm:justify-center max-sm:text-xs -outline-offset-2 hover:text-ink aria-[current]:border-b-ink aria-[current]:font-medium aria-[current]:text-ink sm:px-2 lg:h-12"
        >
          {label}
        </Link>
      ))}
    </nav>
  );
}

interface Props {
  /** These are the live answers that the page shows. The page is only as fresh as the stalest. */
  feeds?: readonly Freshness[];
  section?: keyof typeof SECTIONS;
  /** The environment of the page's subject, if the page's URL does not name it. */
  environment?: string;
  /** On a page that lists its environment's firing alerts itself, the banner has only those of the others. */
  listsAlerts?: boolean;
  /** The banner leaves out the alert with this id, since the page is about it. */
  except?: string;
  children: ReactNode;
}

export function Shell({ feeds, section, environment, listsAlerts, except, children }: Props): ReactNode {
  const scope = useScope(environment);
  const freshness = feeds && {
    updatedAt: Math.min(...feeds.map((feed) => feed.updatedAt)),
    failure: feeds.find((feed) => feed.failure)?.failure,
    everyMs: Math.max(...feeds.map((feed) => feed.everyMs)),
  };
  return (
    <>
      {freshness && <NotLive {...freshness} />}
      <header className="border-b border-line bg-panel">
        <div className="mx-auto flex max-w-360 flex-wrap items-center gap-x-2 px-3 lg:gap-x-6 sm:px-6">
          <Link
            href={`/${toQuery(scope)}`}
            className="flex shrink-0 items-center gap-2 font-semibold max-lg:pt-2"
          >
            <span aria-hidden className="size-6 bg-[url(/icon.svg)] bg-contain" />
            Tailwatch
          </Link>
          <Navigation section={section} query={toQuery(scope)} />
          <div className="ml-auto flex flex-wrap items-center justify-end gap-x-3 max-lg:pt-2">
            {freshness && <Updated {...freshness} />}
            <Search scope={scope} />
          </div>
        </div>
      </header>
      <ConfigProblemBanner />
      <FailingChannelBanner />
      <FiringBanner environment={scope.environment} {...{ listsAlerts, except }} />
      <OverridesBanner />
      <main className="@container mx-auto flex max-w-360 flex-col gap-4 px-3 py-4 sm:px-6 sm:py-5">
        {children}
      </main>
      <Footer />
    </>
  );
}
