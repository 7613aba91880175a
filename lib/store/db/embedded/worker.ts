/** The thread that runs PGlite. It answers one request at a time. */
import { parentPort, workerData } from 'node:worker_threads';
import { types } from '@electric-sql/pglite';
import { openCluster } from './cluster';

export interface QueryOptions {
  rowMode?: 'array' | 'object';
  /** What a COPY reads. */
  bytes?: Uint8Array;
}
export type WorkerRequest = (QueryOptions & { text: string; params: unknown[] }) | 'close';
export type WorkerResponse = { rows: unknown[] } | { error: string; code: string | undefined };

// The status with which Postgres leaves its loop after an ordinary error.
const RECOVERABLE = 100;

const client = await openCluster(workerData as string);

// PGlite swallows a crash of Postgres, as on a full disk, and would report a lost write as done.
const postgres = client.Module as unknown as Record<'_PostgresMainLoopOnce', () => void>;
const { _PostgresMainLoopOnce: step } = postgres;
Object.assign(postgres, {
  _PostgresMainLoopOnce(): void {
    try {
      step();
    } catch (error) {
      if ((error as { status?: number }).status !== RECOVERABLE) process.exit(1);
      throw error;
    }
  },
});

// Drizzle reads times itself.
const parsers = { [types.TIMESTAMPTZ]: String, [types.TIMESTAMP]: String, [types.INTERVAL]: String };

async function response(request: WorkerRequest): Promise<WorkerResponse> {
  if (request === 'close') return client.close().then(() => ({ rows: [] }));
  const { text, params, rowMode, bytes } = request;
  const blob = bytes && new Blob([bytes as Uint8Array<ArrayBuffer>]);
  return { rows: (await client.query(text, params, { rowMode, parsers, blob })).rows };
}

const port = parentPort!;
let queue = Promise.resolve();
port.on('message', (request: WorkerRequest) => {
  queue = queue
    .then(() => response(request))
    .then(
      (rows) => port.postMessage(rows),
      (error: Error & { code?: string }) => port.postMessage({ error: error.message, code: error.code }),
    );
});
port.postMessage({ rows: [] });
