import { randomBytes } from 'node:crypto';

/**
 * A handle is a slot in the store and a secret. A key always leads to the same slot, so one atomic write
 * settles a race between starts; the secret keeps the handle unguessable to someone who knows the key.
 */
const SLOT_LENGTH = 16;
const HANDLE = /(?<![\da-f])[\da-f]{48}(?![\da-f])/;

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
