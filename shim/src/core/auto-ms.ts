import { check, delay, isObject, type Rule } from '../checks.js';

/** A duration that follows the dashboard's advice. */
export interface AutoMs {
  auto: true;
  /** Until there is advice. */
  initial: number;
  min: number;
  max: number;
}

const RULES: Record<keyof AutoMs, Rule> = {
  auto: ['true', (value) => value === true],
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

export const bounded = ({ initial, min, max }: AutoMs, advisedMs: number | undefined): number =>
  Math.min(max, Math.max(min, advisedMs ?? initial));
