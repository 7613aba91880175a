/** What ingest takes. docs/api.md states the same figures. */
export const LIMITS = {
  /** On the wire, and again once unzipped. */
  bodyBytes: 64 * 1024 * 1024,
  spansPerRequest: 50_000,
  /** Each takes many times its bytes once it is decoded, so the body's size alone bounds no memory. */
  jsonValues: 6_000_000,
  protobufAttributesAndEvents: 1_500_000,
  jsonDepth: 200,
  /** A smaller body can do no harm, whatever its shape. */
  jsonCheckedFromBytes: 1024 * 1024,
  eventsPerSpan: 3_000,
  nameLength: 200,
  servers: 1_000,
  toolsPerServer: 500,
  /** Some servers answer an invented name with a plain error, so failed calls cannot fill the whole table. */
  toolsNamedByErrors: 250,
  methodsPerServer: 50,
  jobKindsPerServer: 100,
  /** Whose deadlines are learned. */
  clientsPerTool: 50,
  /** Of one server, for deploys. */
  versionsPerHour: 20,
  /** Named on the status page, in each hour. */
  sources: 2_000,
  queuedSpans: 100_000,
  /** Of the bodies that are being read, or whose spans are waiting. The largest leaves room for others. */
  heldBytes: 96 * 1024 * 1024,
  /** How far the matches of a search for calls are counted. */
  callsCounted: 10_000,
} as const;
