/** A job whose work lives at a provider, on SDK 1.x. Without PROVIDER_URL it runs a stand-in, which ends with it. */
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { instrument, registerJob } from 'tailwatch-mcp';
import { z } from 'zod';
import { type Song, startProvider } from './music-provider';

const provider = process.env.PROVIDER_URL ?? (await startProvider(() => 90_000)).url;

async function ask(method: string, path: string, signal: AbortSignal, body?: object): Promise<Song> {
  const response = await fetch(provider + path, { method, signal, body: JSON.stringify(body) });
  const answer = (await response.json()) as Song & { code?: string };
  // The status and the code reach the model: "HTTP 402 insufficient_credits".
  if (!response.ok) throw Object.assign(new Error(), { status: response.status, code: answer.code });
  return answer;
}

const server = new McpServer({ name: 'music', version: '1.0.0' });

// The short deadline guards every tool but the wait, which is meant to block.
instrument(server, {
  timeoutMs: 2_000,
  breaker: true,
  adviceIntervalMs: Number(process.env.ADVICE_INTERVAL_MS) || undefined,
});

registerJob(server, {
  name: 'generation',
  startTool: 'generate_music',
  description: 'Compose a song.',
  inputSchema: { style: z.string().describe('Such as "slow blues".') },
  // These three settings adapt to measured job lengths, and to the deadlines of the callers that wait.
  timeoutMs: { auto: true, initial: 600_000, min: 120_000, max: 1_800_000 },
  holdMs: Number(process.env.HOLD_MS) || { auto: true, initial: 45_000, min: 1_000, max: 240_000 },
  pollIntervalMs: { auto: true, initial: 2_000, min: 1_000, max: 15_000 },
  start: async ({ style }, { signal }) => (await ask('POST', '/songs', signal, { style })).id,
  async check(songId, { signal }) {
    const song = await ask('GET', `/songs/${songId}`, signal);
    if (song.url) return { state: 'ready', result: { url: song.url } };
    return { state: 'pending', progress: song.percent, total: 100, message: song.stage };
  },
  cancel: (songId, { signal }) => ask('DELETE', `/songs/${songId}`, signal),
});

await server.connect(new StdioServerTransport());
