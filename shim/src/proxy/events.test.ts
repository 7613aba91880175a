import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Frames, readFrame } from './events';

test('however a stream is cut, its frames keep every byte, and each event is out once it is whole', () => {
  const events = fc.array(fc.array(fc.constantFrom('é', '{"a":1}', ':'), { minLength: 1, maxLength: 3 }));
  const cuts = fc.infiniteStream(fc.integer({ min: 1, max: 30 }));
  fc.assert(
    fc.property(events, fc.constantFrom('\n', '\r\n', '\r'), cuts, (all, end, sizes) => {
      const textOf = (lines) => [': note', ...lines.map((line) => `data: ${line}`), end].join(end);
      const stream = Buffer.from(all.map(textOf).join(''));
      const [splitter, frames] = [new Frames(1_000), []];
      for (let at = 0; at < stream.length;)
        frames.push(...splitter.take(stream.subarray(at, (at += sizes.next().value))));
      expect(Buffer.concat(frames)).toEqual(stream);
      const read = frames.map((frame) => readFrame(frame).data?.trim()).filter(Boolean);
      expect(read).toEqual(all.map((lines) => lines.join('\n')));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('an event that never ends is refused at the limit', () => {
  expect(() => new Frames(10).take(Buffer.from('data: 123456'))).toThrow('limit of 10 bytes');
});
