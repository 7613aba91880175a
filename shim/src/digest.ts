import { createHash } from 'node:crypto';

function canonical(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return `${value}n`;
  if (value instanceof Map || value instanceof Set) return [...value];
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** Equal values have equal digests, whatever the order of their keys. */
export function digest(...values: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(values, canonical)).digest('hex');
}

/** An id such as `7` or `job-7` is unique only in its process. */
export const isCounter = (id: string): boolean => /^\D*\d{1,9}$/.test(id);

/** A job's id on the dashboard. Unlike its handle, it gives no access to the job. */
export const publicId = (name: string, handle: string): string => digest('job', name, handle).slice(0, 32);
