import { addPartitions } from '../../lib/store/db/retention';
import { applyChanges } from '../../lib/store/rollups/apply';

/** Adds calls to the rollups without their spans, for a past that would take too long to send. Each row is `count` calls. */
export async function addToRollups(db, rows, now) {
  await addPartitions(db, now, now);
  const changes = rows.map(({ count, ...call }) => ({
    sign: count,
    call: {
      toolCall: true,
      wait: false,
      inferred: false,
      overrunMs: 0,
      durationMs: 300,
      outcome: 'ok',
      ...call,
    },
  }));
  return db.transaction((tx) =>
    applyChanges(
      tx,
      changes.filter(({ sign }) => sign > 0),
      now,
    ),
  );
}
