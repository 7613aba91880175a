import { createHash } from 'node:crypto';

function canonical(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return `${value}n`;
  if (value instanceof Map || value instanceof Set) return [...value];
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** The same for equal values, in whatever order their keys stand. */
export function digest(...values: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(values, canonical)).digest('hex');
}

/** What the dashboard calls a job. Nothing can be fetched with it. */
export const publicId = (name: string, handle: string): string => digest('job', name, handle).slice(0, 32);
