/** The thread that runs PGlite. It answers one question at a time. */
import { parentPort, workerData } from 'node:worker_threads';
import { types } from '@electric-sql/pglite';
import { openCluster } from './cluster';

export interface Options {
  rowMode?: 'array' | 'object';
  /** What a COPY reads. */
  bytes?: Uint8Array;
}
export type Question = (Options & { text: string; params: unknown[] }) | 'close';
export type Answer = { rows: unknown[] } | { error: string; code: string | undefined };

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

async function answer(question: Question): Promise<Answer> {
  if (question === 'close') return client.close().then(() => ({ rows: [] }));
  const { text, params, rowMode, bytes } = question;
  const blob = bytes && new Blob([bytes as Uint8Array<ArrayBuffer>]);
  return { rows: (await client.query(text, params, { rowMode, parsers, blob })).rows };
}

const port = parentPort!;
let line = Promise.resolve();
port.on('message', (question: Question) => {
  line = line
    .then(() => answer(question))
    .then(
      (rows) => port.postMessage(rows),
      (error: Error & { code?: string }) => port.postMessage({ error: error.message, code: error.code }),
    );
});
port.postMessage({ rows: [] });
