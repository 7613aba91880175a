import type { ReactNode } from 'react';
import { useHasRole } from '../layout-context';
import { ProbeAServer } from '../server/settings-dialog';
import { Recipes } from './recipes';

/** `children` says what comes after the recipe. */
export function ConnectPanel({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section className="panel mx-auto flex w-full max-w-3xl flex-col gap-5 p-4 sm:mt-6 sm:p-7">
      <div>
        <h1 className="text-xl font-semibold">{title}</h1>
        <p className="mt-1 text-soft">A few lines show its timeouts, latency and running calls here.</p>
      </div>
      <Recipes />
      {children}
      {useHasRole('admin') && (
        <div className="flex flex-wrap items-center gap-x-3 gap-y-2">
          <ProbeAServer />
          <span className="text-soft">Watch the uptime of an HTTP server, with no change to it.</span>
        </div>
      )}
    </section>
  );
}
