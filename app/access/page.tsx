import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { AccessView } from '@/components/access/access-view';
import { listTokens } from '@/lib/store/access/tokens';

export const metadata: Metadata = { title: 'Tokens' };

export default definePage({
  ignoresQuery: true,
  load: ({ db }) => listTokens(db),
  render: (data) => <AccessView initial={data} />,
});
