import { compareVersions } from '@/lib/deploys/compare';
import { serverRoute } from '@/lib/http/answer';

export const GET = serverRoute((server, { db, query, now }) => compareVersions(db, server, query, now));
