/** What a process remembers of one database, for all of its readers. */
import { getOrAdd } from '../../model/collections';
import type { Db } from './database';

// Next's pages have their own copy of each module, so the memory travels with the connection.
const KEY = Symbol.for('tailwatch.memory');
type Memory = Map<string, unknown>;

/** Returns a function that gives connections one memory in common. */
export function sharingMemory(): (db: Db) => Db {
  const memory: Memory = new Map();
  return (db) => Object.assign(db, { [KEY]: memory });
}

/** The one value of this name. A transaction has no memory, and gets a new value each time. */
export function inMemory<Value>(db: Db, name: string, make: () => Value): Value {
  const memory = (db as { [KEY]?: Memory })[KEY];
  return memory ? (getOrAdd(memory, name, make) as Value) : make();
}
