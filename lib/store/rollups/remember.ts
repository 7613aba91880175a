/** Keeps what has been worked out from a server's calls, until one of those calls changes. */
import { getOrAdd } from '../../model/collections';
import { MINUTE } from '../../model/time';
import type { Db } from '../db/database';
import { inMemory } from '../db/memory';
import { inBatches } from '../db/steps';
import { readChanges, type ServerRevision } from './changes';

const UNUSED_MS = 3 * MINUTE;
const MAX_PER_SERVER = 40;

interface Entry {
  until: number;
  usedAt: number;
  /** Missing while it is being worked out. */
  result?: { value: unknown };
}

interface ServerMemory extends ServerRevision {
  entries: Map<string, Entry>;
}

export interface Question {
  /** Names the question, with everything that its answer depends on except the calls. */
  key: string;
  /** The answer depends only on the calls that ended before this. */
  until: number;
  serverIds: readonly number[];
}

/** Gives each server's answer. `read` works out the missing ones, a few servers at a time. Answers are shared, so none may be altered. */
export type Remember = <Value>(
  question: Question,
  read: (serverIds: number[]) => Promise<(serverId: number) => Value>,
) => Promise<(serverId: number) => Value>;

function dropEntries({ entries }: ServerMemory, isDue: (entry: Entry) => boolean): void {
  for (const [key, entry] of entries) if (isDue(entry)) entries.delete(key);
}

function addEntry(server: ServerMemory, key: string, entry: Entry): Entry {
  const { entries } = server;
  if (entries.size >= MAX_PER_SERVER)
    entries.delete([...entries].reduce((a, b) => (b[1].usedAt < a[1].usedAt ? b : a))[0]);
  entries.set(key, entry);
  return entry;
}

/** Catches up with the servers' changes, so that every span that has been acknowledged is in the answers. */
export async function recall(db: Db, serverIds: readonly number[], now: number): Promise<Remember> {
  const memory = inMemory(db, 'calls', () => ({ servers: new Map<number, ServerMemory>(), sweptAt: now }));
  if (Math.abs(now - memory.sweptAt) > MINUTE) {
    memory.sweptAt = now;
    for (const server of memory.servers.values())
      dropEntries(server, ({ usedAt }) => Math.abs(now - usedAt) > UNUSED_MS);
  }
  const memoryOf = (serverId: number): ServerMemory =>
    getOrAdd(memory.servers, serverId, () => ({ serverId, revision: 0, entries: new Map() }));
  for (const { serverId, revision, since } of await readChanges(db, serverIds.map(memoryOf))) {
    const server = Object.assign(memoryOf(serverId), { revision });
    dropEntries(server, ({ until }) => until > since);
  }
  const revisions = new Map(serverIds.map((id) => [id, memoryOf(id).revision]));

  return async <Value>(
    { key, until, serverIds: asked }: Question,
    read: (serverIds: number[]) => Promise<(serverId: number) => Value>,
  ) => {
    const values = new Map<number, Value>();
    const missing = asked.filter((id) => {
      const entry = memoryOf(id).entries.get(key);
      if (!entry?.result) return true;
      entry.usedAt = now;
      values.set(id, entry.result.value as Value);
      return false;
    });
    await inBatches(missing, async (batch) => {
      // An entry is added before its read, so that a change in the meantime removes it. If another reader has already
      // seen such a change, the answer may rest on older ones, and is not kept at all.
      const entries = batch.map((id) =>
        memoryOf(id).revision === revisions.get(id)
          ? addEntry(memoryOf(id), key, { until, usedAt: now })
          : undefined,
      );
      const valueOf = await read(batch);
      batch.forEach((id, at) => {
        const value = valueOf(id);
        values.set(id, value);
        if (entries[at]) entries[at].result = { value };
      });
    });
    return (serverId: number) => values.get(serverId)!;
  };
}
