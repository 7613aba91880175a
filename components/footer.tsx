import type { ReactNode } from 'react';
import { useAccess } from './layout-context';
import { Link } from './links';

const ITEM = 'py-2 underline-offset-2 hover:underline';

export function Footer(): ReactNode {
  return (
    <footer className="mx-auto flex max-w-360 gap-5 px-3 pb-3 text-xs text-soft sm:px-6">
      <Link href="/access" className={ITEM}>
        Tokens
      </Link>
      {/* oxlint-disable-next-line nextjs/no-html-link-for-pages -- it is no page */}
      <a href="/api/openapi.json" className={ITEM}>
        OpenAPI
      </a>
      {useAccess() === 'person' && (
        <form method="post" action="/sign-out" className="ml-auto">
          <button type="submit" className={ITEM}>
            Sign out
          </button>
        </form>
      )}
    </footer>
  );
}
