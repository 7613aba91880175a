import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../../../test/support/properties';
import { adopted, cancelRequested, cleaned, ended, stateOf, TOMBSTONE_MS } from './record';

const STEPS = {
  start: (job, now) => (job.ending || job.startedAt !== undefined ? job : { ...job, startedAt: now }),
  handOver: (job) =>
    job.ending || job.local || job.startedAt === undefined ? job : { ...job, provider: { ref: 1 } },
  succeed: (job, now) => ended(job, { outcome: 'ok', result: 'MARKER' }, now),
  fail: (job, now) => ended(job, { outcome: 'timeout', error: { code: 'timeout', message: 'MARKER' } }, now),
  stop: (job, now) => ended(job, { outcome: 'cancelled' }, now),
  cancel: cancelRequested,
  adopt: (job, now) => (job.ending ? job : adopted(job, { id: `owner ${now}` }, job.local, now)),
  sweep: cleaned,
};
const NEXT = {
  pending: ['cancel_requested', 'ready', 'failed', 'cancelled'],
  cancel_requested: ['ready', 'failed', 'cancelled'],
  ready: ['expired'],
  failed: ['expired'],
  cancelled: ['expired'],
  expired: [],
};

const steps = fc.array(
  fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.constantFrom(1, 1, 400, 1_000, TOMBSTONE_MS)),
  { maxLength: 12, size: 'max' },
);

test('in any order of events a job only moves on, ends once, never runs twice, and keeps nothing past its expiry', () => {
  check(
    fc.property(fc.boolean(), steps, (local, script) => {
      let job = {
        local,
        createdAt: 0,
        seenAt: 0,
        timeoutMs: 5_000,
        keepMs: 1_000,
        args: 'ARGUMENT',
        owner: { id: 'first' },
      };
      let now = 0;
      for (const [step, ms] of script) {
        now += ms;
        // As it is between any two steps: through its file.
        const next = JSON.parse(JSON.stringify(STEPS[step](job, now)));
        if (!next) {
          expect(now).toBeGreaterThanOrEqual(job.expiresAt + TOMBSTONE_MS);
          break;
        }
        const was = stateOf(job, now - ms);
        expect([was, ...NEXT[was]]).toContain(stateOf(next, now));
        if (job.ending)
          expect(next).toMatchObject({
            expiresAt: job.expiresAt,
            ending: { outcome: job.ending.outcome, at: job.ending.at },
          });
        if (next.owner.id !== job.owner.id && job.startedAt !== undefined)
          expect(next.provider).toBeDefined();
        if (next.ending) expect(next.args).toBeUndefined();
        if (step === 'sweep' && stateOf(next, now) === 'expired')
          expect(JSON.stringify(next)).not.toContain('MARKER');
        job = next;
      }
    }),
    3_000,
  );
});
