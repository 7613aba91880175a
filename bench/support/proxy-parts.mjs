/** The small programs of the proxy's benchmark: `proxy-parts.mjs ROLE PORT [UPSTREAM_PORT]`. */
import { randomUUID } from 'node:crypto';
import { Agent, createServer, request as forward } from 'node:http';
import { createInterface } from 'node:readline';

const [role, port, upstream] = process.argv.slice(2);

/** It does as little as an MCP server can, so that the proxy is most of the cost. */
function replyTo({ id, method, params }) {
  const serverInfo = { name: 'bench', version: '1' };
  const result =
    method === 'initialize'
      ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo }
      : { content: [{ type: 'text', text: 'done' }] };
  return JSON.stringify({ jsonrpc: '2.0', id, result });
}

function serve(request, response) {
  // The dashboard's part is to take the spans.
  if (request.url === '/v1/traces') return void request.resume().on('end', () => response.end('{}'));
  let body = '';
  request.on('data', (chunk) => (body += chunk));
  request.on('end', () => {
    const message = JSON.parse(body);
    if (message.id === undefined) return void response.writeHead(202).end();
    const session = request.headers['mcp-session-id'] ?? randomUUID();
    response.writeHead(200, { 'content-type': 'text/event-stream', 'mcp-session-id': session });
    if (message.params.name !== 'hold')
      return void response.end(`event: message\ndata: ${replyTo(message)}\n\n`);
    const params = { progressToken: message.params._meta.progressToken, progress: 0 };
    const report = () => {
      params.progress++;
      response.write(
        `data: ${JSON.stringify({ jsonrpc: '2.0', method: 'notifications/progress', params })}\n\n`,
      );
    };
    const timer = setInterval(report, 1_000);
    response.on('close', () => clearInterval(timer));
    report();
  });
}

const agent = new Agent({ keepAlive: true });
function passThrough(request, response) {
  const { method, url: path, headers } = request;
  const onward = forward({ host: '127.0.0.1', port: upstream, method, path, headers, agent }, (answer) =>
    answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
  );
  response.on('close', () => response.writableEnded || onward.destroy());
  request.pipe(onward.on('error', () => response.destroy()));
}

if (role === 'stdio')
  createInterface(process.stdin).on('line', (line) => {
    const message = JSON.parse(line);
    if (message.id !== undefined) console.log(replyTo(message));
  });
else
  createServer({ keepAliveTimeout: 600_000 }, role === 'server' ? serve : passThrough).listen({
    host: '127.0.0.1',
    port,
    backlog: 4_096,
  });
