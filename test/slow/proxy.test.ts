import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { DemoInMemoryAuthProvider } from '@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js';
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js';
import {
  getOAuthProtectedResourceMetadataUrl,
  mcpAuthRouter,
} from '@modelcontextprotocol/sdk/server/auth/router.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { afterEach, expect, test } from 'vitest';
import { cleanUp, connect, later, spawnHttpServer } from '../../shim/test/support/harness';
import { send, startProxy, toolCall } from '../../shim/test/support/proxy';
import { listen } from '../../shim/test/support/remote';
import { summaryOf } from '../support/conformance';

afterEach(cleanUp);

test('the conformance suite gives the same results with and without the proxy', async () => {
  let proxy;
  const [bare, proxied] = await Promise.all([
    summaryOf({}),
    summaryOf({}, async (url) => (proxy = await startProxy(url, ['--timeout-ms', '30000', '--breaker'])).url),
  ]);
  expect(proxied).toEqual(bare);
  for (const scenario of [
    'server-initialize',
    'tools-call-with-progress',
    'tools-call-sampling',
    'tools-call-elicitation',
  ])
    expect(bare).toContainEqual(expect.stringContaining(`✓ ${scenario}:`));
  await expect.poll(() => proxy.receiver.outcomes('test_elicitation')).toEqual(['ok']);
});

test("an SDK client completes OAuth through the proxy, and the server's check of Host still holds", async () => {
  const app = createMcpExpressApp().set('trust proxy', 'loopback');
  const { url, origin, receiver } = await startProxy(`${await listen(createServer(app))}/mcp`, [
    '--breaker-failures',
    '1',
  ]);
  const [provider, resourceServerUrl] = [new DemoInMemoryAuthProvider(), new URL(url)];
  app.use(mcpAuthRouter({ provider, issuerUrl: new URL(origin), resourceServerUrl }));
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resourceServerUrl);
  app.post(
    '/mcp',
    requireBearerAuth({ verifier: provider, resourceMetadataUrl }),
    async (request, response) => {
      const server = new McpServer({ name: 'guarded', version: '1' });
      server.registerTool('who', {}, ({ authInfo }) => ({
        content: [{ type: 'text', text: authInfo.clientId }],
      }));
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await server.connect(transport);
      await transport.handleRequest(request, response, request.body);
    },
  );

  const saved = {};
  const redirectUrl = `${origin}/never-visited`;
  const authProvider = {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
    state: randomUUID,
    clientInformation: () => saved.client,
    saveClientInformation: (client) => (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => (saved.verifier = verifier),
    async redirectToAuthorization(page) {
      const { headers } = await fetch(page, { redirect: 'manual' });
      saved.code = new URL(headers.get('location')).searchParams.get('code');
    },
  };
  const dial = () => new StreamableHTTPClientTransport(resourceServerUrl, { authProvider });
  const [first, client] = [dial(), new Client({ name: 'signer', version: '1' })];
  await expect(new Client({ name: 'signer', version: '1' }).connect(first)).rejects.toThrow(
    UnauthorizedError,
  );
  await first.finishAuth(saved.code);
  await client.connect(dial());
  later(() => client.close());

  expect((await send(url, toolCall('who'))).headers['www-authenticate']).toContain(resourceMetadataUrl);
  const rebound = { host: 'evil.example', authorization: `Bearer ${saved.tokens.access_token}` };
  expect((await send(url, toolCall('who'), { headers: rebound })).status).toBe(403);
  expect((await client.callTool({ name: 'who' })).content[0].text).toBe(saved.client.client_id);
  await expect.poll(() => receiver.outcomes('who')).toEqual(['caller_error', 'caller_error', 'ok']);
  expect(receiver.calls('who')[2].attributes).toMatchObject({
    'tailwatch.server.name': 'guarded',
    'tailwatch.client.name': 'signer',
  });
  for (const secret of [saved.tokens.access_token, saved.code, '127.0.0.1'])
    expect(receiver.raw).not.toContain(secret);
});

test('a silent call outlasts the limits on idle connections', async () => {
  const setup = { sdk: 1, transport: 'stateless', json: true, order: 'never' };
  const { url } = await startProxy((await spawnHttpServer(setup)).url);
  const { call } = await connect(setup, url);
  expect((await call('act', { how: 'succeed', ms: 6_000 })).content[0].text).toBe('done');
});
