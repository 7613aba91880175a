import type { ReactNode } from 'react';

interface Props {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}

export function Section({ title, aside, children }: Props): ReactNode {
  return (
    <section aria-label={title} className="panel flex flex-col">
      <header className="flex flex-wrap items-baseline justify-between gap-x-4 gap-y-1 px-3 pt-2.5 pb-1">
        <h2 className="font-semibold">{title}</h2>
        {aside && <div className="min-w-0 text-xs wrap-anywhere text-soft">{aside}</div>}
      </header>
      {children}
    </section>
  );
}

export function Nothing({ children }: { children: ReactNode }): ReactNode {
  return <p className="m-auto max-w-md px-4 py-8 text-center text-soft">{children}</p>;
}
