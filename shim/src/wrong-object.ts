/** The error for a framework's own object, which the shim cannot hook. It names that framework's recipe. */
import { field } from '../../protocol/fields.js';

const FETCH = 'fetch: instrumentFetch(options)';
const WRAP = 'put "tailwatch-mcp wrap --" before a stdio server\'s command';
const PROXY = 'put "tailwatch-mcp proxy" in front of an HTTP server';

/** Each is known by public methods, since bundlers rename classes. `section` is its heading in docs/frameworks.md. */
const RECIPES = [
  {
    methods: ['tools', 'callTool'],
    what: 'a client of the Vercel AI SDK',
    how: `Give createMCPClient a transport with ${FETCH}, or instrumentTransport(transport, options)`,
    section: 'vercel-ai-sdk',
  },
  {
    methods: ['invalidateToolsCache'],
    what: "an MCP server object of OpenAI's Agents SDK",
    how: `Give it ${FETCH}, or ${WRAP}`,
    section: 'openai-agents',
  },
  {
    methods: ['getClient', 'getTools'],
    what: "LangChain's MCP adapter",
    how: 'Instrument a Client of your own, and pass that to loadMcpTools',
    section: 'langchain',
  },
  {
    methods: ['listToolsets'],
    what: "Mastra's MCPClient",
    how: `Give each of its servers ${FETCH}, or ${WRAP}`,
    section: 'mastra',
  },
  {
    methods: ['addTool', 'start'],
    what: 'a FastMCP server',
    how: `Leave its code as it is, and ${WRAP}, or ${PROXY}`,
    section: 'fastmcp',
  },
  {
    methods: ['start', 'send', 'close'],
    what: 'a transport',
    how: 'Instrument its client or server, or pass it to instrumentTransport if a framework hides the client',
    section: 'other-frameworks',
  },
];
const HANDLER = {
  what: 'a function',
  how: 'For mcp-handler, call instrument(server) in the function that you pass to createMcpHandler',
  section: 'mcp-handler',
};

/** `needs` says what the function that was called takes. */
export function wrongObject(given: unknown, needs: string): TypeError {
  const has = (method: string): boolean => typeof field(given, method) === 'function';
  const recipe = typeof given === 'function' ? HANDLER : RECIPES.find(({ methods }) => methods.every(has));
  const advice =
    recipe && `, and this is ${recipe.what}. ${recipe.how}: see docs/frameworks.md#${recipe.section}`;
  return new TypeError(`tailwatch-mcp: ${needs}${advice ?? ''}`);
}
