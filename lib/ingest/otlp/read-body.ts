import { gunzipSync } from 'node:zlib';
import { RequestError } from '../../model/errors';
import { LIMITS } from '../../model/limits';
import { readLimited, type Upload } from '../upload';

const tooLarge = (when: string): RequestError =>
  new RequestError(413, `the body${when} is larger than the limit of ${LIMITS.bodyBytes / 1024 / 1024} MiB`);

/** Unzips synchronously, since a thousand small bodies unzipping at the same time could fill the memory. */
function unzip(body: Uint8Array): Uint8Array {
  try {
    return gunzipSync(body, { maxOutputLength: LIMITS.bodyBytes });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(', once unzipped,');
    throw new RequestError(400, `the body is not valid gzip: ${message}`);
  }
}

/** Returns the request's bytes, unzipped. `onBytes` is told how much memory they take. */
export async function readBody(upload: Upload, onBytes: (count: number) => void): Promise<Uint8Array> {
  const coding = upload.header('content-encoding')?.trim().toLowerCase() || 'identity';
  if (coding !== 'identity' && coding !== 'gzip') {
    throw new RequestError(415, 'Content-Encoding must be gzip, or absent');
  }
  const body = await readLimited(upload, LIMITS.bodyBytes, () => tooLarge(''), onBytes);
  if (coding === 'identity' || body.length === 0) return body;
  const unzipped = unzip(body);
  onBytes(Math.max(0, unzipped.length - body.length));
  return unzipped;
}
