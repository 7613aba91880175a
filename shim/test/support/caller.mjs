/** A real client in a process of its own. It takes one JSON order a line, and prints a line when it is done. */
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { instrumentClient } from 'tailwatch-mcp';

const { sdk, transport: kind, url, args, guard } = JSON.parse(process.argv[2]);
const v1 = sdk === 1;
const from = (old, current) =>
  import(v1 ? `@modelcontextprotocol/sdk/client/${old}.js` : `@modelcontextprotocol/client${current}`);
const { Client } = await from('index', '');
const transport = url
  ? new (await from('streamableHttp', '')).StreamableHTTPClientTransport(new URL(url))
  : new (await from('stdio', '/stdio')).StdioClientTransport({
      command: process.execPath,
      args,
      stderr: 'ignore',
    });
const client = new Client(
  { name: 'test-agent', version: '1' },
  kind === 'modern' ? { versionNegotiation: { mode: 'auto' } } : {},
);
if (guard) instrumentClient(client, guard);
await client.connect(transport);
console.log(transport.pid ?? 0);

const call = (name, given, options) => {
  const params = { name, arguments: given };
  return (v1 ? client.callTool(params, undefined, options) : client.callTool(params, options)).catch(
    () => {},
  );
};
const seen = async () => JSON.parse((await call('seen', {})).content[0].text);

for await (const line of createInterface(process.stdin)) {
  const { tool, timeout, next, heard } = JSON.parse(line);
  if (next === 'open') {
    // A round trip first, in which the server takes in a socket that has just closed.
    await seen();
    await call('open', { gate: tool });
    console.log('done');
    continue;
  }
  const before = await seen();
  const stop = new AbortController();
  const calling = call(tool, {}, { timeout, signal: stop.signal });
  while ((await seen()).started === before.started) await sleep(10);
  if (next === 'abort') stop.abort();
  if (next !== 'leave') {
    await calling;
    while (heard && (await seen()).aborts.length === before.aborts.length) await sleep(10);
    await call('open', { gate: tool });
  }
  console.log('done');
}
process.exit();
