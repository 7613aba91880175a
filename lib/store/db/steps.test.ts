import { expect, test } from 'vitest';
import { inBatches } from './steps';

const ITEMS = Array.from({ length: 1_000 }, (_, at) => at);

async function batchesWhen({ fixedMs, itemMs }) {
  let now = 0;
  const batches = [];
  const work = async (batch) => {
    batches.push(batch);
    now += fixedMs + itemMs * batch.length;
  };
  await inBatches(ITEMS, work, { clock: () => now });
  expect(batches.flat()).toEqual(ITEMS);
  return batches;
}

test.for([1, 15, 19, 25, 40])(
  'cheap items stay in large batches when each batch also costs %i ms',
  async (fixedMs) => {
    expect((await batchesWhen({ fixedMs, itemMs: 0.2 })).length).toBeLessThan(50);
  },
);

test('costly items go one at a time', async () => {
  const [, ...rest] = await batchesWhen({ fixedMs: 1, itemMs: 200 });
  expect(rest).toHaveLength(ITEMS.length - 16);
});
