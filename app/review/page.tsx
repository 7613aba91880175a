import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { ReviewView } from '@/components/objectives/review-view';
import { reviewWeek } from '@/lib/views/review/review-week';

export const metadata: Metadata = { title: 'Weekly review' };

export default definePage({
  load: ({ db, alerting, query, now }) => reviewWeek(db, alerting, query, query.range.to, now),
  render: (data) => <ReviewView initial={data} />,
});
