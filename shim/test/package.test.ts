import { existsSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'vitest';
import { install, ROOT, run } from '../../test/support/install';
import { startReceiver } from './support/receiver';

test(
  "the shim's tarball works and type-checks from ESM and CommonJS, and brings no Next",
  { timeout: 300_000 },
  async ({ expect }) => {
    const project = await install(
      'shim',
      path.join(ROOT, 'public/downloads/tailwatch-mcp.tgz'),
      '@modelcontextprotocol/sdk@1.32.3',
    );
    expect(
      ['next', 'react', '@modelcontextprotocol/server'].filter((name) =>
        existsSync(path.join(project, 'node_modules', name)),
      ),
    ).toEqual([]);

    const wrapper = path.join(project, 'node_modules/.bin/tailwatch-mcp');
    expect(await run(project, wrapper, 'wrap', '--', 'echo', 'through')).toBe('through\n');

    const receiver = await startReceiver();
    const imports = {
      McpServer: '@modelcontextprotocol/sdk/server/mcp.js',
      Client: '@modelcontextprotocol/sdk/client/index.js',
      InMemoryTransport: '@modelcontextprotocol/sdk/inMemory.js',
      'instrument, reporter, toToolError': 'tailwatch-mcp',
    };
    const header = (line) => Object.entries(imports).map(line).join('\n');
    const esm = header(([names, from]) => `import { ${names} } from '${from}';`);
    const body = `
    const server = instrument(new McpServer({ name: 's', version: '1' }), { endpoint: '${receiver.endpoint}' });
    server.registerTool('t', {}, (extra) => reporter(extra).progress({ progress: 1 }).then(() => toToolError('no')));
    const [near, far] = InMemoryTransport.createLinkedPair();
    const client = new Client({ name: 'c', version: '1' });
    void server.connect(far).then(() => client.connect(near)).then(() => client.callTool({ name: 't' }));`;
    const sources = {
      'a.mjs': esm,
      'b.cjs': header(([names, from]) => `const { ${names} } = require('${from}');`),
      'c.mts': esm,
      'd.cts': esm,
    };
    for (const [file, start] of Object.entries(sources))
      writeFileSync(path.join(project, file), start + body);

    for (const file of ['a.mjs', 'b.cjs']) await run(project, process.execPath, file);
    await expect.poll(() => receiver.outcomes('t')).toEqual(['error', 'error']);
    const tsc = path.join(ROOT, 'node_modules/.bin/tsc');
    expect(
      await run(
        project,
        tsc,
        '--noEmit',
        '--strict',
        '--skipLibCheck',
        '--module',
        'node16',
        'c.mts',
        'd.cts',
      ),
    ).toBe('');
  },
);
