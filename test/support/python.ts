/** Python's MCP packages, for tests with live servers. `MCP_PYTHON` names an interpreter that has them. */
export const PYTHON = process.env.MCP_PYTHON ?? 'python3';

export const hasPython = Boolean(process.env.MCP_PYTHON ?? process.env.TAILWATCH_TEST_ALL);

/** FastMCP asks PyPI for a newer version unless it is told not to. */
export const PYTHON_ENV = {
  FASTMCP_CHECK_FOR_UPDATES: 'off',
  FASTMCP_SHOW_SERVER_BANNER: 'false',
  PYTHONDONTWRITEBYTECODE: '1',
};
