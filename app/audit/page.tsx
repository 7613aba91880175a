import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { AuditView } from '@/components/access/audit-view';
import { listAudit } from '@/lib/store/access/audit';

export const metadata: Metadata = { title: 'Audit' };

export default definePage({
  load: ({ db, query: { q, before } }) => listAudit(db, { q, before }),
  render: (data) => <AuditView initial={data} />,
});
