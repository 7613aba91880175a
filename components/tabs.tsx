import type { ReactNode } from 'react';
import { Link } from './links';

/** Links between the pages of one section. `tabs` has each one's address by its label. */
export function Tabs({
  label,
  tabs,
  current,
}: {
  label: string;
  tabs: Record<string, string>;
  current: string;
}): ReactNode {
  return (
    <nav aria-label={label} className="control flex p-0.5 max-sm:w-full">
      {Object.entries(tabs).map(([name, href]) => (
        <Link
          key={name}
          href={href}
          aria-current={name === current ? 'page' : undefined}
          className="flex flex-1 items-center justify-center rounded px-3 whitespace-nowrap text-soft hover:text-ink aria-[current]:bg-line aria-[current]:font-medium aria-[current]:text-ink"
        >
          {name}
        </Link>
      ))}
    </nav>
  );
}
