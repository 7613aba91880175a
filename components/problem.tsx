'use client';

import { usePathname, useRouter, useSearchParams } from 'next/navigation';
import { type ReactNode, useEffect } from 'react';
import type { Failure } from '@/lib/api/attempt';
import { isolate } from '@/lib/model/direction';
import { Link, toQuery } from './links';
import { Shell } from './shell';

export function Problem({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <Shell>
      <section className="panel mx-auto mt-8 flex w-full max-w-xl flex-col gap-3 p-6 wrap-anywhere">
        <h1 className="text-lg font-semibold">{title}</h1>
        {children}
        <Link href="/" className="link self-start">
          Go to the fleet
        </Link>
      </section>
    </Shell>
  );
}

const TITLES: Record<number, string> = {
  400: 'This address needs a change',
  404: 'Not found',
  500: 'This page could not be shown',
};

/** Stands in for a page whose query failed. Unless the address is at fault, it keeps trying. */
export function FailurePage({ status, failure }: { status: number; failure: Failure }): ReactNode {
  const router = useRouter();
  const path = usePathname();
  const params = useSearchParams();
  const retries = status !== 400;
  useEffect(() => {
    const timer = retries ? setInterval(() => router.refresh(), 2_000) : undefined;
    return () => clearInterval(timer);
  }, [retries, router]);

  const { error, environments } = failure;
  return (
    <Problem
      title={environments ? 'Which environment?' : (TITLES[status] ?? 'Tailwatch cannot read its database')}
    >
      <p>{isolate(error)}.</p>
      {environments && (
        <ul className="flex flex-wrap gap-2">
          {environments.map((environment) => (
            <li key={environment}>
              <Link
                href={path + toQuery({ ...Object.fromEntries(params), environment })}
                className="control flex items-center"
              >
                {environment}
              </Link>
            </li>
          ))}
        </ul>
      )}
      {retries && <p className="text-soft">This page checks again by itself.</p>}
    </Problem>
  );
}
