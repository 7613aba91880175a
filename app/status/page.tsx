import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { FailurePage } from '@/components/problem';
import { StatusView } from '@/components/status-page/status-view';
import { attempt } from '@/lib/api/attempt';
import { runtime } from '@/lib/api/runtime';
import { describeStatus } from '@/lib/views/status/describe-status';

export const metadata: Metadata = { title: 'Status' };

export default async function StatusPage(): Promise<ReactNode> {
  const result = await attempt(new URLSearchParams(), ({ db, now }) =>
    describeStatus(db, runtime().ingest, runtime().storage, now),
  );
  return 'data' in result ? <StatusView initial={result.data} /> : <FailurePage {...result} />;
}
