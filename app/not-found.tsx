import type { ReactNode } from 'react';
import { Problem } from '@/components/problem';

export default function NotFound(): ReactNode {
  return <Problem title="There is no page at this address" />;
}
