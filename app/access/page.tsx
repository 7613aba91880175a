import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { AccessView } from '@/components/access/access-view';
import { runtime } from '@/lib/api/runtime';
import { listTokens } from '@/lib/store/access/tokens';

export const metadata: Metadata = { title: 'Tokens' };

export default definePage({
  ignoresQuery: true,
  load: async ({ db, now }) => ({
    tokens: await listTokens(db),
    people: (await runtime().sessions?.list(db, now)) ?? [],
  }),
  render: (data) => <AccessView initial={data} />,
});
