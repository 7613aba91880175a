import { gunzipSync } from 'node:zlib';
import { RequestError } from '../../model/errors';
import { LIMITS } from '../../model/limits';
import { readLimited, type Upload } from '../upload';

export const tooLarge = (when: string): RequestError =>
  new RequestError(413, `the body${when} is larger than the limit of ${LIMITS.bodyBytes / 1024 / 1024} MiB`);

export interface Body {
  bytes: Uint8Array;
  isZipped: boolean;
}

/** Gives nothing past `maxBytes`. It is synchronous, since a thousand small bodies unzipping at the same time could fill the memory. */
export function unzipped({ bytes, isZipped }: Body, maxBytes: number): Uint8Array | undefined {
  if (bytes.length > maxBytes) return undefined;
  try {
    return isZipped && bytes.length > 0 ? gunzipSync(bytes, { maxOutputLength: maxBytes }) : bytes;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw new RequestError(400, `the body is not valid gzip: ${message}`);
  }
}

/** `onBytes` is told how much memory the request's bytes take. */
export async function readBody(upload: Upload, onBytes: (count: number) => void): Promise<Body> {
  const coding = upload.header('content-encoding')?.trim().toLowerCase() || 'identity';
  if (coding !== 'identity' && coding !== 'gzip') {
    throw new RequestError(415, 'Content-Encoding must be gzip, or absent');
  }
  return {
    bytes: await readLimited(upload, LIMITS.bodyBytes, () => tooLarge(''), onBytes),
    isZipped: coding === 'gzip',
  };
}
