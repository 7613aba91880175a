import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { AccessView } from '@/components/access/access-view';
import { FailurePage } from '@/components/problem';
import { attempt } from '@/lib/api/attempt';
import { listTokens } from '@/lib/store/access/tokens';

export const metadata: Metadata = { title: 'Tokens' };

export default async function AccessPage(): Promise<ReactNode> {
  const result = await attempt(new URLSearchParams(), ({ db }) => listTokens(db));
  return 'data' in result ? <AccessView initial={result.data} /> : <FailurePage {...result} />;
}
