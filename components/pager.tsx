import type { ReactNode } from 'react';
import { Button } from './controls';
import { useUrl } from './use-url';

/** Ends a panel whose list has the newest first. `next` is the cursor of the page after this one. */
export function Pager({ next }: { next: string | null }): ReactNode {
  const url = useUrl();
  const turnTo = (cursor?: string): void => {
    url.set({ cursor });
    scrollTo(0, 0);
  };
  if (!next && !url.get('cursor')) return null;
  return (
    <nav aria-label="Pages" className="flex gap-2 border-t border-line p-2">
      {url.get('cursor') && <Button onClick={() => turnTo()}>Newest</Button>}
      {next && (
        <Button onClick={() => turnTo(next)} className="button ml-auto">
          Older
        </Button>
      )}
    </nav>
  );
}
