import { serverRoute } from '@/lib/api/http/answer';
import { compareVersions } from '@/lib/views/deploys/compare';

export const GET = serverRoute((server, { db, query, now }) => compareVersions(db, server, query, now));
