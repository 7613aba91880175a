import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { CallView } from '@/components/calls/call-view';
import { runtime } from '@/lib/api/runtime';
import { describeCall } from '@/lib/views/calls/describe-call';

export const metadata: Metadata = { title: 'Call' };

export default definePage({
  segments: ['id'],
  ignoresQuery: true,
  load: ({ db, params, now }) => describeCall(db, params.id, runtime().traceLink, now),
  render: (data, { params }) => <CallView key={params.id} initial={data} />,
});
