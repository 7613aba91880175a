import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { StatusView } from '@/components/status-page/status-view';
import { runtime } from '@/lib/api/runtime';
import { describeStatus } from '@/lib/views/status/describe-status';

export const metadata: Metadata = { title: 'Status' };

export default definePage({
  ignoresQuery: true,
  load: ({ db, now }) => describeStatus(db, runtime(), now),
  render: (data) => <StatusView initial={data} />,
});
