/** The error codes of JSON-RPC, and those that MCP and its SDKs add. */
export const RPC = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internalError: -32603,
  /** JSON-RPC's first code for a server's own errors. The SDKs' clients also throw it when the connection closes. */
  serverError: -32000,
  requestTimeout: -32001,
  resourceNotFound: -32002,
  /** The HTTP headers contradict the body. */
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
  urlElicitationRequired: -32042,
} as const;
