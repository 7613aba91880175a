import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { RequestError } from '../errors';
import { readLimited } from '../http/read-limited';
import { LIMITS } from '../limits';

const tooLarge = (when: string): RequestError =>
  new RequestError(413, `the body${when} is larger than the limit of ${LIMITS.bodyBytes / 1024 / 1024} MiB`);

/** The request's bytes, unzipped. */
export async function readBody(request: Request): Promise<Uint8Array> {
  const coding = request.headers.get('content-encoding')?.trim().toLowerCase() || 'identity';
  if (coding !== 'identity' && coding !== 'gzip') {
    throw new RequestError(415, 'Content-Encoding must be gzip, or absent');
  }
  const body = await readLimited(request, LIMITS.bodyBytes, () => tooLarge(''));
  if (coding === 'identity' || body.length === 0) return body;

  return promisify(gunzip)(body, { maxOutputLength: LIMITS.bodyBytes }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(', once unzipped,');
      throw new RequestError(400, `the body is not valid gzip: ${error.message}`);
    },
  );
}
