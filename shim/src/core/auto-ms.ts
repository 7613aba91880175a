import { check, delay, isObject, type Rule } from '../checks.js';

/** A duration that follows the dashboard's advice. */
export interface AutoMs {
  auto: true;
  /** The value until there is advice. */
  initial: number;
  min: number;
  max: number;
}

const RULES: Record<keyof AutoMs, Rule> = {
  auto: ['true', (is) => is === true],
  initial: delay,
  min: delay,
  max: delay,
};

export const isAuto = (setting: unknown): setting is AutoMs => isObject(setting);

export const orAuto = ([expected, accepts]: Rule): Rule => [
  `${expected}, or { auto: true, initial, min, max }`,
  (value) => isAuto(value) || accepts(value),
];

export function checkAuto(setting: unknown, path: string): void {
  if (!isAuto(setting)) return;
  check(setting, RULES, path, Object.keys(RULES));
  if (setting.min > setting.initial || setting.initial > setting.max)
    throw new TypeError(`tailwatch-mcp: ${path} needs min ≤ initial ≤ max`);
}
