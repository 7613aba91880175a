/** The code and commands of the connection recipes. A test holds the agents' against docs/frameworks.md. */

export const TARBALL = '/downloads/tailwatch-mcp.tgz';

/** The dashboard that a recipe points at. */
export interface Destination {
  origin: string;
  needsToken: boolean;
}

/** A shell would take the brackets of an IPv6 address for a pattern. */
const inShell = (address: string): string => (address.includes('[') ? `'${address}'` : address);

export function install({ origin, needsToken }: Destination, where: 'project' | 'global'): string {
  const token = needsToken ? ' -H "Authorization: Bearer $TAILWATCH_TOKEN"' : '';
  const flag = where === 'global' ? ' --global' : '';
  return `curl -fO${token} ${inShell(origin + TARBALL)}\nnpm install${flag} ./tailwatch-mcp.tgz`;
}

export const instrumentServer = ({ origin }: Destination): string =>
  `import { instrument } from 'tailwatch-mcp';\n\ninstrument(server, { endpoint: '${origin}' });`;

export function hostEntry({ origin, needsToken }: Destination): string {
  const members = [
    '"command": "tailwatch-mcp"',
    `"args": ["wrap", "--endpoint", "${origin}", "--", "python", "server.py"]`,
    ...(needsToken ? ['"env": { "TAILWATCH_TOKEN": "YOUR_TOKEN" }'] : []),
  ];
  return `{\n  ${members.join(',\n  ')}\n}`;
}

export const proxyCommand = ({ origin }: Destination): string =>
  `tailwatch-mcp proxy --listen 127.0.0.1:8000 \\\n  --upstream http://127.0.0.1:8080 \\\n  --endpoint ${inShell(origin)}`;

export const exporterVariables = ({ origin, needsToken }: Destination): string =>
  [
    'export OTEL_SERVICE_NAME=my-server',
    `export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${inShell(`${origin}/v1/traces`)}`,
    'export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf',
    ...(needsToken
      ? ['export OTEL_EXPORTER_OTLP_TRACES_HEADERS="Authorization=Bearer%20$TAILWATCH_TOKEN"']
      : []),
  ].join('\n');

const INSTRUMENT_FETCH = "import { instrumentFetch } from 'tailwatch-mcp';";
const INSTRUMENT_CLIENT = "import { instrumentClient } from 'tailwatch-mcp';";
const SDK_CLIENT = "import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';";
const CONNECT_CLIENT = `const client = instrumentClient(new Client({ name: 'support-bot', version: '1.0.0' }), guard);
await client.connect(new StreamableHTTPClientTransport(new URL('https://search.internal/mcp')));`;

export const FRAMEWORKS = {
  sdk: { label: 'MCP SDK', imports: [SDK_CLIENT, INSTRUMENT_CLIENT], code: CONNECT_CLIENT },
  vercel: {
    label: 'Vercel AI SDK',
    imports: ["import { createMCPClient } from '@ai-sdk/mcp';", INSTRUMENT_FETCH],
    code: `const client = await createMCPClient({
  transport: {
    type: 'http',
    url: 'https://search.internal/mcp',
    fetch: instrumentFetch(guard),
  },
});`,
  },
  openai: {
    label: 'OpenAI Agents',
    imports: ["import { MCPServerStreamableHttp } from '@openai/agents';", INSTRUMENT_FETCH],
    code: `const server = new MCPServerStreamableHttp({
  url: 'https://search.internal/mcp',
  fetch: instrumentFetch(guard),
});`,
  },
  langchain: {
    label: 'LangChain',
    imports: ["import { loadMcpTools } from '@langchain/mcp-adapters';", SDK_CLIENT, INSTRUMENT_CLIENT],
    code: `${CONNECT_CLIENT}\nconst tools = await loadMcpTools('search', client);`,
  },
  mastra: {
    label: 'Mastra',
    imports: ["import { MCPClient } from '@mastra/mcp';", INSTRUMENT_FETCH],
    code: `const mcp = new MCPClient({
  servers: {
    search: {
      url: new URL('https://search.internal/mcp'),
      fetch: instrumentFetch(guard),
    },
  },
});`,
  },
};

export function instrumentAgent({ origin }: Destination, framework: keyof typeof FRAMEWORKS): string {
  const { imports, code } = FRAMEWORKS[framework];
  return `${imports.join('\n')}\n\nconst guard = { agent: 'support-bot', endpoint: '${origin}' };\n${code}`;
}
