import Link from 'next/link';
import { type ReactNode, useEffect, useState } from 'react';
import { formatAge } from '@/lib/format';
import { formatClock, useInBrowser } from './clock';
import type { Freshness } from './use-live';

const STALE_MS = 6_000;

function useAge(since: number): number {
  const [now, setNow] = useState(since);
  useEffect(() => {
    // A hidden tab does not poll, and that is no fault.
    const timer = setInterval(() => !document.hidden && setNow(Date.now()), 1_000);
    return () => clearInterval(timer);
  }, []);
  return now - since;
}

function Updated({ updatedAt, failure }: Freshness): ReactNode {
  const inBrowser = useInBrowser();
  const stale = useAge(updatedAt) > STALE_MS || failure;
  return (
    <p
      className={`flex shrink-0 items-center gap-1.5 text-xs tabular-nums ${stale ? 'text-bad' : 'text-soft'}`}
    >
      <span aria-hidden className={`size-1.5 rounded-full ${stale ? 'bg-bad' : 'bg-good'}`} />
      {stale ? 'Last updated' : 'Updated'} {inBrowser && formatClock(updatedAt, true)}
    </p>
  );
}

function LostConnection({ updatedAt, failure }: Freshness): ReactNode {
  const age = useAge(updatedAt);
  if (!failure && age <= STALE_MS) return null;
  return (
    <p
      role="alert"
      className="sticky top-0 z-30 bg-[#b3231b] px-4 py-2.5 text-center wrap-anywhere text-white"
    >
      <strong>Not live: {failure ?? 'Tailwatch is slow to answer'}.</strong> These figures are{' '}
      <span aria-live="off">{formatAge(age)}</span> old. Retrying.
    </p>
  );
}

interface Props {
  /** Each feed that the page shows. The page is as fresh as the stalest. */
  feeds?: readonly Freshness[];
  home?: string;
  crumb?: string;
  children: ReactNode;
}

export function Shell({ feeds, home = '/', crumb, children }: Props): ReactNode {
  const freshness = feeds && {
    updatedAt: Math.min(...feeds.map((feed) => feed.updatedAt)),
    failure: feeds.find((feed) => feed.failure)?.failure,
  };
  return (
    <>
      {freshness && <LostConnection {...freshness} />}
      <header className="border-b border-line bg-panel">
        <div className="mx-auto flex h-12 max-w-360 items-center justify-between gap-4 px-3 sm:px-6">
          <nav aria-label="Breadcrumb" className="flex min-w-0 items-center gap-2">
            <Link
              href={home}
              prefetch={false}
              className="flex shrink-0 items-center gap-2 py-2 font-semibold"
            >
              <span aria-hidden className="size-6 bg-[url(/icon.svg)] bg-contain" />
              Tailwatch
            </Link>
            {crumb && (
              <span className="truncate text-soft">
                <span aria-hidden className="mr-2">
                  /
                </span>
                {crumb}
              </span>
            )}
          </nav>
          {freshness && <Updated {...freshness} />}
        </div>
      </header>
      <main className="mx-auto flex max-w-360 flex-col gap-4 px-3 py-4 sm:px-6 sm:py-5">{children}</main>
    </>
  );
}
