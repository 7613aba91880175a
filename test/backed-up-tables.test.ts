import { expect, test } from 'vitest';
import { TABLES } from '../lib/store/backup/format';
import { useStore } from './support/store';

const store = useStore('pglite');

test('every table is in a backup, but for those that are worked out again or belong to a running process', async () => {
  const all = await store.rows(`select relname as name from pg_class
    where relnamespace = current_schema()::regnamespace and relkind in ('r', 'p') and not relispartition order by 1`);
  expect(all.map(({ name }) => name).filter((name) => !TABLES.has(name))).toEqual([
    'call_summaries',
    'leases',
    'pending_upgrades',
    'rollup_changes',
    'sessions',
  ]);
});
