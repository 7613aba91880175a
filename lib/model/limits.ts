import { formatCount } from './format';

/** The limits of ingest. docs/api.md states the same figures. */
export const LIMITS = {
  /** This applies on the wire, and again once the body is unzipped. */
  bodyBytes: 64 * 1024 * 1024,
  spansPerRequest: 50_000,
  /** A decoded value takes many times its bytes, so the body's size alone does not bound the memory. */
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
  /** Deadlines are learned for this many clients of each tool. */
  clientsPerTool: 50,
  /** This many clients of one server in a week get figures of their own. */
  clientsPerServer: 200,
  /** Deploys are tracked for this many versions of one server in an hour. */
  versionsPerHour: 20,
  /** The first sighting is kept for about this many kinds of error of one server. */
  errorsPerServer: 500,
  /** The status page names this many senders in each hour. */
  sources: 2_000,
  queuedSpans: 100_000,
  /** This bounds the bodies that are being read or waiting to be stored. The largest body leaves room for others. */
  heldBytes: 96 * 1024 * 1024,
  /** A search for calls stops counting its matches here. */
  callsCounted: 10_000,
  /** A server's answer lists this many of its instances, and counts all. */
  instancesListed: 100,
} as const;

export const FLEET_FULL = `the fleet has reached its limit of ${formatCount(LIMITS.servers)} servers`;
