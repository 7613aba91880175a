import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { CallView } from '@/components/calls/call-view';
import { FailurePage } from '@/components/problem';
import { describeCall } from '@/lib/calls/describe-call';
import { attempt } from '@/lib/http/answer';
import { runtime } from '@/lib/runtime';

export const metadata: Metadata = { title: 'Call' };

export default async function CallPage({ params }: { params: Promise<{ id: string }> }): Promise<ReactNode> {
  const id = decodeURIComponent((await params).id);
  const result = await attempt(new URLSearchParams(), ({ db, now }) =>
    describeCall(db, id, runtime().traceLink, now),
  );
  return 'data' in result ? <CallView key={id} initial={result.data} /> : <FailurePage {...result} />;
}
