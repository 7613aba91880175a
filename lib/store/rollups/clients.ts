/**
 * A client's tool calls to a server are rolled up like a tool's, under the server's id made negative. So they are written,
 * read, merged and dropped by the same code, and no reader of a server's own rollups meets them.
 */
import { createHash } from 'node:crypto';
import { memoize } from '../../model/memoize';

export const clientsOf = (serverId: number): number => -serverId;

/** The id is a hash, so that it needs no query. Letter case does not matter, and a caller with no name has an empty one. */
export const clientSeriesId = memoize(
  (client) => 1 + (createHash('sha256').update(client.toLowerCase()).digest().readUInt32BE() >>> 2),
);

/** Gives the series under which a client's call is counted: its own, or that of `(other)`. */
export type ClientSeries = (serverId: number, client: string, endedAt: number) => number;
