import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { CallView } from '@/components/calls/call-view';
import { FailurePage } from '@/components/problem';
import { attempt } from '@/lib/api/attempt';
import { runtime } from '@/lib/api/runtime';
import { describeCall } from '@/lib/views/calls/describe-call';

export const metadata: Metadata = { title: 'Call' };

export default async function CallPage({ params }: { params: Promise<{ id: string }> }): Promise<ReactNode> {
  const id = decodeURIComponent((await params).id);
  const result = await attempt(new URLSearchParams(), ({ db, now }) =>
    describeCall(db, id, runtime().traceLink, now),
  );
  return 'data' in result ? <CallView key={id} initial={result.data} /> : <FailurePage {...result} />;
}
