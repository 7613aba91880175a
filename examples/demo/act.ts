import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Reporter, toToolError } from 'tailwatch-mcp';
import type { Plan } from './fleet';

type Result = { content: { type: 'text'; text: string }[]; isError?: boolean };

const HANG_MS = 3_600_000;

/** A stand-in for the service behind a tool. It answers with the status in its path. */
const upstream = createServer((request, response) => response.writeHead(Number(request.url?.slice(1))).end());
await once(upstream.listen(0, '127.0.0.1').unref(), 'listening');

export async function act(
  { ms, fails, pages }: Plan,
  signal: AbortSignal,
  { progress }: Reporter,
): Promise<Result> {
  const steps = pages ?? 1;
  for (let step = 1; step <= steps; step++) {
    await sleep(Math.min(ms, HANG_MS) / steps, undefined, { signal });
    if (pages) await progress({ progress: step, total: pages, message: `page ${step} of ${pages}` });
  }
  if (fails === 'not_found') return { content: [{ type: 'text', text: 'Nothing matches.' }], isError: true };
  if (fails)
    return toToolError(
      await fetch(`http://127.0.0.1:${(upstream.address() as AddressInfo).port}/${fails}`, { signal }),
    );
  return { content: [{ type: 'text', text: 'Done.' }] };
}
