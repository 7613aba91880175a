import type { ReactNode } from 'react';
import { useAccess, useHasRole, usePerson } from './layout-context';
import { Link } from './links';

const ITEM = 'shrink-0 py-2 underline-offset-2 hover:underline';

export function Footer(): ReactNode {
  const [access, person] = [useAccess(), usePerson()];
  return (
    <footer className="mx-auto flex max-w-360 flex-wrap gap-x-5 px-3 pb-3 text-xs text-soft sm:px-6">
      {useHasRole('admin') && (
        <Link href="/access" className={ITEM}>
          {access === 'open' ? 'Tokens' : 'Tokens and people'}
        </Link>
      )}
      {access === 'admin' && (
        <Link href="/audit" className={ITEM}>
          Audit
        </Link>
      )}
      {/* oxlint-disable-next-line nextjs/no-html-link-for-pages -- it is no page */}
      <a href="/api/openapi.json" className={ITEM}>
        OpenAPI
      </a>
      {person && (
        <form method="post" action="/sign-out" className="ml-auto flex min-w-0 items-baseline gap-2">
          <span className="truncate">{person}</span>
          <span className="tag">{access}</span>
          <button type="submit" className={`ml-1 ${ITEM}`}>
            Sign out
          </button>
        </form>
      )}
    </footer>
  );
}
