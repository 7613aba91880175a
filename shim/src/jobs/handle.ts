import { createHash, randomBytes } from 'node:crypto';

/**
 * A handle is a slot in the store and a secret. A key always leads to the same slot, so one atomic write
 * settles a race between starts; the secret keeps the handle unguessable to someone who knows the key.
 */
const SLOT_LENGTH = 16;
const HANDLE = /(?<![\da-f])[\da-f]{48}(?![\da-f])/;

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

export function newHandle(keyDigest: string | undefined): string {
  const slot = (keyDigest ?? randomBytes(SLOT_LENGTH).toString('hex')).slice(0, SLOT_LENGTH);
  return `job_${slot}${randomBytes(16).toString('hex')}`;
}

/** Finds the handle in what a model sent: in quotes, in capitals, without its prefix, or as its URI. */
export function parseHandle(text: string): string | undefined {
  const found = HANDLE.exec(text.slice(0, 500).toLowerCase());
  return found ? `job_${found[0]}` : undefined;
}

export const slotOf = (handle: string): string => handle.slice('job_'.length).slice(0, SLOT_LENGTH);

/** What the dashboard calls a job. Nothing can be fetched with it. */
export const publicId = (name: string, handle: string): string => digest('job', name, handle).slice(0, 32);
