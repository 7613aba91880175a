import { readFileSync } from 'node:fs';
import path from 'node:path';
import { build } from 'esbuild';
import { afterEach, expect, test } from 'vitest';
import { cleanUp } from './support/harness';
import { startReceiver } from './support/receiver';
import { runNode, scratchDirectory } from './support/traced';

afterEach(cleanUp);

const IMPORTS = {
  1: `import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
      import { Client } from '@modelcontextprotocol/sdk/client/index.js';
      import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';`,
  2: `import { InMemoryTransport, McpServer } from '@modelcontextprotocol/server';
      import { Client } from '@modelcontextprotocol/client';`,
};

const program = (sdk, endpoint) => `${IMPORTS[sdk]}
  import { flush, instrument, instrumentClient, registerJob } from 'tailwatch-mcp';
  const endpoint = '${endpoint}';
  const server = new McpServer({ name: 'bundled', version: '1' });
  instrument(server, { endpoint, tools: { hang: { timeoutMs: 20, breaker: { failures: 1 } } } });
  server.registerTool('hang', {}, () => new Promise(() => {}));
  server.registerTool('last', {}, () => ({ content: [] }));
  registerJob(server, { name: 'task', description: 'Answers.', run: async () => 42 });
  const client = instrumentClient(new Client({ name: 'agent', version: '1' }), { endpoint });
  const call = (name, args = {}) => client.callTool({ name, arguments: args });
  (async () => {
    const [near, far] = InMemoryTransport.createLinkedPair();
    await server.connect(far);
    await client.connect(near);
    const results = [await call('hang'), await call('hang')].map(({ _meta }) => _meta['tailwatch/outcome']);
    const { id } = (await call('start_task')).structuredContent;
    results.push((await call('wait_for_task', { id })).structuredContent.result, await flush(30_000));
    await call('last');
    console.log(JSON.stringify(results));
    process.exit();
  })();`;

async function runBundled({ sdk, format, minify }, env) {
  const receiver = await startReceiver();
  const outfile = path.join(scratchDirectory(), format === 'esm' ? 'server.mjs' : 'server.cjs');
  await build({
    stdin: { contents: program(sdk, receiver.endpoint), resolveDir: import.meta.dirname },
    // Without this repository's paths, which would lead to the shim's source in place of its package.
    tsconfigRaw: {},
    bundle: true,
    platform: 'node',
    format,
    minify,
    outfile,
  });
  const { stdout, stderr } = await runNode([outfile], env);
  expect(JSON.parse(stdout)).toEqual(['timeout', 'rejected', 42, true]);
  return { receiver, stderr };
}

test.each(
  [1, 2].flatMap((sdk) =>
    ['esm', 'cjs'].flatMap((format) => [false, true].map((minify) => ({ sdk, format, minify }))),
  ),
)('a bundle guards calls, runs a job, and exports to the last: %j', async (setup) => {
  const { receiver, stderr } = await runBundled(setup);
  expect(stderr).toBe('');
  await expect.poll(() => receiver.outcomes('last')).toContain('ok');
  expect(receiver.outcomes('hang').toSorted((a, b) => a.localeCompare(b))).toEqual([
    'rejected',
    'rejected',
    'timeout',
    'timeout',
  ]);
  expect(receiver.named('tailwatch.job').at(-1).attributes['tailwatch.job.state']).toBe('ready');
});

test('with OTEL_SDK_DISABLED nothing is exported, and deadlines, breakers and jobs still work', async () => {
  const { receiver, stderr } = await runBundled({ sdk: 1, format: 'esm' }, { OTEL_SDK_DISABLED: 'true' });
  expect(receiver.requests).toEqual([]);
  expect(stderr).toMatch(/^tailwatch-mcp: OTEL_SDK_DISABLED is true[^\n]*\n$/);
});

test('the published types import no package that is bundled in, and so not installed', () => {
  const shim = path.join(import.meta.dirname, '..');
  const { dependencies } = JSON.parse(readFileSync(path.join(shim, 'package.json'), 'utf8'));
  const files = new Set([path.join(shim, 'dist/types/shim/src/index.d.ts')]);
  const packages = [];
  for (const file of files) {
    for (const [, name] of readFileSync(file, 'utf8').matchAll(/(?:from |import\()['"]([^'"]+)/g)) {
      if (name.startsWith('.')) files.add(path.join(file, '..', name.replace(/js$/, 'd.ts')));
      else packages.push(name);
    }
  }
  expect(files.size).toBeGreaterThan(10);
  expect(packages.filter((name) => !(name in dependencies) && !name.startsWith('node:'))).toEqual([]);
});
