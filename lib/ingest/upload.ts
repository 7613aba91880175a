import type { IncomingMessage } from 'node:http';

export interface Upload {
  header(name: string): string | undefined;
  /** Stopping the iteration early must leave the connection open for the response. */
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  /** Whether the sender disconnected before the end. */
  isBroken(): boolean;
}

export function uploadOf(request: IncomingMessage | Request): Upload {
  if ('iterator' in request)
    return {
      header: (name) => request.headers[name]?.toString(),
      chunks: request.iterator({ destroyOnReturn: false }),
      isBroken: () => request.errored !== null && !request.complete,
    };
  return {
    header: (name) => request.headers.get(name) ?? undefined,
    chunks: request.body?.values({ preventCancel: true }) ?? [],
    isBroken: () => request.signal.aborted,
  };
}

/** The request's bytes. Reading stops at the limit, whatever the headers claim, or when `onBytes` throws. */
export async function readLimited(
  upload: Upload,
  limit: number,
  tooLarge: () => Error,
  onBytes?: (count: number) => void,
): Promise<Buffer> {
  if (Number(upload.header('content-length')) > limit) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of upload.chunks) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    onBytes?.(chunk.length);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
