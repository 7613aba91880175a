/** The jobs of the test server: `task` runs locally, and `song` at the provider that the test runs. */
import { once } from 'node:events';
import { postgresJobStore, registerJob } from 'tailwatch-mcp';
import { z } from 'zod';
import { gate, seen } from './tools.mjs';

let sql;
if (process.env.JOBS_DATABASE) sql = (await import('postgres')).default(process.env.JOBS_DATABASE);

export function registerJobs(server, { provider, canCancel = true, tenantClaim, ...rest }) {
  const settings = {
    pollIntervalMs: 50,
    store: sql && postgresJobStore(sql),
    tenant: tenantClaim && ((auth) => auth?.extra?.[tenantClaim]),
    ...rest,
  };
  registerJob(server, {
    name: 'task',
    description: 'Does as it is told.',
    inputSchema: {
      how: z.string().default('succeed'),
      gate: z.string().optional(),
      secret: z.string().optional(),
    },
    ...settings,
    async run({ how, gate: name, secret }, { progress, signal }) {
      seen.runs++;
      signal.addEventListener('abort', () => seen.aborts.push(signal.reason.name));
      const aborted = how === 'stubborn' ? [] : [once(signal, 'abort')];
      for (let page = 1; name && page <= 2; page++) {
        progress({ progress: page, total: 2, message: `page ${page} of 2${secret ? ` for ${secret}` : ''}` });
        await Promise.race([gate(name + page).opened, ...aborted]);
      }
      if (how === 'throw')
        throw Object.assign(new Error(`no credit for ${secret}`), {
          status: 402,
          code: 'insufficient_credits',
        });
      if (how === 'huge') return 'x'.repeat(3_000_000);
      return how === 'bigint' ? 1n : { text: 'MARKER-RESULT \0 \ud800' };
    },
  });
  if (!provider) return;

  const ask = async (path) => {
    const response = await fetch(provider + path);
    if (!response.ok) throw response;
    return response.json();
  };
  registerJob(server, {
    name: 'song',
    description: 'Asks the provider.',
    ...settings,
    start: () => ask('/start'),
    check: (ref) => ask(`/check/${ref.song}`),
    cancel: canCancel ? (ref) => ask(`/cancel/${ref.song}`) : undefined,
  });
}
