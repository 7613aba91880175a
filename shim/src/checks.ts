/** Options are checked at set-up, and a bad one throws, since a mistyped deadline would guard nothing. */
export type Rule = [expected: string, accepts: (value: unknown) => boolean];

// setTimeout fires at once for anything longer.
export const MAX_DELAY_MS = 2 ** 31 - 1;
export const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isDelay = (value: unknown): boolean => typeof value === 'number' && value >= 1 && value <= MAX_DELAY_MS;

export const text: Rule = ['a string', (value) => typeof value === 'string'];
export const object: Rule = ['an object', isObject];
export const func: Rule = ['a function', (value) => typeof value === 'function'];
export const delay: Rule = [`a number of milliseconds from 1 to ${MAX_DELAY_MS}`, isDelay];
export const delayOrOff: Rule = [`${delay[0]}, or false`, (value) => value === false || isDelay(value)];
export const count: Rule = [
  'a whole number of 1 or more',
  (value) => Number.isInteger(value) && Number(value) >= 1,
];

export function check(
  given: object,
  rules: Record<string, Rule>,
  path: string,
  required: string[] = [],
): void {
  if (!isObject(given)) throw new TypeError(`tailwatch-mcp: ${path} must be an object`);
  for (const key of new Set([...Object.keys(given), ...required])) {
    const value: unknown = Reflect.get(given, key);
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined;
    if (!rule) {
      const known = Object.keys(rules).join(', ');
      throw new TypeError(`tailwatch-mcp: ${path}.${key} is not an option. The options are ${known}`);
    }
    if ((value !== undefined || required.includes(key)) && !rule[1](value)) {
      const got = typeof value === 'number' ? value : typeof value;
      throw new TypeError(`tailwatch-mcp: ${path}.${key} must be ${rule[0]} (got ${got})`);
    }
  }
}
