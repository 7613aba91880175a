'use client';

import type { ReactNode } from 'react';
import { Problem } from '@/components/problem';

export default function ErrorPage(): ReactNode {
  return (
    <Problem title="This page could not be shown">
      <p>Reload it. If that does not help, Tailwatch’s log or the browser’s console has the cause.</p>
    </Problem>
  );
}
