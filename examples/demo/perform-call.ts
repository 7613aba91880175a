import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { toToolError } from 'tailwatch-mcp';
import type { CallPlan } from './fleet';

type Result = { content: { type: 'text'; text: string }[]; isError?: boolean };

const HANG_MS = 3_600_000;

/** This stands in for the service behind a tool. It answers with the status in its path. */
const upstream = createServer((request, response) => response.writeHead(Number(request.url?.slice(1))).end());
await once(upstream.listen(0, '127.0.0.1').unref(), 'listening');

export async function performCall({ ms, fails }: CallPlan, signal: AbortSignal): Promise<Result> {
  await sleep(Math.min(ms, HANG_MS), undefined, { signal });
  if (fails === 'not_found') return { content: [{ type: 'text', text: 'Nothing matches.' }], isError: true };
  if (fails)
    return toToolError(
      await fetch(`http://127.0.0.1:${(upstream.address() as AddressInfo).port}/${fails}`, { signal }),
    );
  return { content: [{ type: 'text', text: 'Done.' }] };
}
