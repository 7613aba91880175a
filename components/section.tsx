import type { ComponentProps, ReactNode } from 'react';

export function EmptyState({ children }: { children: ReactNode }): ReactNode {
  return <p className="m-auto max-w-md px-4 py-8 text-center text-soft">{children}</p>;
}

interface PanelProps extends ComponentProps<'section'> {
  /** When it is set, this message is shown in place of the children. */
  empty?: ReactNode;
}

export function Panel({ empty, className = '', children, ...section }: PanelProps): ReactNode {
  return (
    <section className={`panel flex flex-col ${className}`} {...section}>
      {empty ? <EmptyState>{empty}</EmptyState> : children}
    </section>
  );
}

type SectionProps = Pick<PanelProps, 'empty' | 'children'> & { title: string; aside?: ReactNode };

/** An empty section takes one line, with its message beside its title. */
export function Section({ title, aside, empty, children }: SectionProps): ReactNode {
  return (
    <Panel aria-label={title} className={empty ? 'col-span-full' : ''}>
      <header
        className={`flex flex-wrap items-baseline gap-x-4 gap-y-1 px-3 ${empty ? 'py-2' : 'pt-2.5 pb-1'}`}
      >
        <h2 className="font-semibold">{title}</h2>
        {empty && <p className="min-w-0 wrap-anywhere text-soft">{empty}</p>}
        {aside && <div className="ml-auto min-w-0 text-xs wrap-anywhere text-soft">{aside}</div>}
      </header>
      {!empty && children}
    </Panel>
  );
}
