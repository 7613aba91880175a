import { expect, test } from 'vitest';
import { drawing, LENGTHS, PLACES, SHAPES, survives } from '../../shim/test/support/made-up-secrets';
import { scrub } from '../scrub';

const SEED = process.env.SEED ?? '1';
const COUNT = Number(process.env.SECRETS ?? 4_000);
const shapes = Object.values(SHAPES);
const places = Object.values(PLACES);

/** Goes through every length, and then on to the next shape and place. */
function expectFewSurvivors(name, someShapes, somePlaces) {
  const draw = drawing(`${SEED} ${name}`);
  const survivors = [];
  for (let n = 0; n < COUNT; n++) {
    const turn = Math.floor(n / LENGTHS.length);
    const secret = someShapes[turn % someShapes.length](draw, LENGTHS[n % LENGTHS.length]);
    const scrubbed = scrub(somePlaces[turn % somePlaces.length](secret));
    if (survives(secret, scrubbed)) survivors.push(scrubbed);
  }
  if (process.env.SECRETS) console.log(`${name}: ${survivors.length} of ${COUNT} survive`);
  expect(survivors.length, survivors.join('\n')).toBeLessThanOrEqual(COUNT / 1_000);
}

test.each(Object.keys(SHAPES))('at most 1 in 1,000 secrets survives: %s', (name) =>
  expectFewSurvivors(name, [SHAPES[name]], places),
);

test.each(Object.keys(PLACES))('at most 1 in 1,000 secrets survives in this place: %s', (name) =>
  expectFewSurvivors(name, shapes, [PLACES[name]]),
);

test('every place would show its secret, if nothing hid it', () => {
  const secret = SHAPES.base64(drawing(SEED), 40);
  for (const place of places) expect(survives(secret, place(secret))).toBe(true);
});

test('generated names of pods, and UUIDs, stay', () => {
  const draw = drawing(SEED);
  const suffix = (length) => draw('bcdfghjklmnpqrstvwxz2456789', length);
  const uuid = () => [8, 4, 4, 4, 12].map((length) => SHAPES.hex(draw, length)).join('-');
  const texts = Array.from({ length: 1_000 }, () => [
    `pod checkout-${suffix(10)}-${suffix(5)} was evicted`,
    `GET /v1/orders/${uuid()}/items gave 404`,
    `no job ${uuid().toUpperCase()}`,
  ]).flat();
  expect(texts.filter((text) => scrub(text) !== text)).toEqual([]);
});
