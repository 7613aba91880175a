import { randomBytes } from 'node:crypto';
import { RequestError } from './errors';

export const newId = (): string => randomBytes(16).toString('hex');

/** An id of the given length in hex digits. All zeros means none. */
export function hexId(value: string, length: 16 | 32): string | null {
  return value.length === length && /^0*[1-9a-f][\da-f]*$/.test(value) ? value : null;
}

export function idOf(given: string, what: string): string {
  const id = hexId(given.trim().toLowerCase(), 32);
  if (!id) throw new RequestError(404, `there is no ${what} with this id`);
  return id;
}
