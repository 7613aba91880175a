/** How long MCP clients wait for an answer, and how long a wait tool may therefore hold. */

/** Default deadlines by `clientInfo.name`. The Python SDK's name is also that of OpenAI Agents, which waits 5 s. */
const KNOWN_DEADLINES_MS = new Map([
  ['mcp', 5_000],
  ['cline', 60_000],
  ['zed', 60_000],
  ['openai-mcp', 60_000],
  ['claude-ai', 60_000],
  ['claude-code', 300_000],
  ['codex-mcp-client', 300_000],
  ['gemini-cli-mcp-client', 600_000],
]);

export const defaultDeadlineOf = (client: string): number | undefined =>
  KNOWN_DEADLINES_MS.get(client.trim().toLowerCase());

/** A wait holds for less than the 60 s that most clients allow. */
export const DEFAULT_HOLD_MS = 45_000;

/** A wait uses this share of its caller's deadline, which leaves room for the network and busy event loops. */
export const SAFE_SHARE = 0.75;
