/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function mapValues<Key, From, To>(
  map: ReadonlyMap<Key, From>,
  to: (value: From, key: Key) => To,
): Map<Key, To> {
  return new Map(Array.from(map, ([key, value]) => [key, to(value, key)]));
}

/** Copies some keys of an object. A literal is several times faster, so hot paths spell theirs out. */
export const pick = <Item, Key extends keyof Item>(item: Item, ...keys: Key[]): Pick<Item, Key> =>
  Object.fromEntries(keys.map((key) => [key, item[key]])) as Pick<Item, Key>;

export const idsOf = (rows: readonly { id: number }[]): number[] => rows.map(({ id }) => id);

/** `Map.prototype.getOrInsertComputed`, which Node 20 lacks. */
export const getOrAdd = <Key, Value>(map: Map<Key, Value>, key: Key, make: () => NoInfer<Value>): Value =>
  map.get(key) ?? map.set(key, make()).get(key)!;

/** An object with the same value under each of the keys. */
export const keysWith = <const Key extends string, Value>(
  value: Value,
  ...keys: readonly Key[]
): Record<Key, Value> => Object.fromEntries(keys.map((key) => [key, value])) as Record<Key, Value>;

/** `localeCompare`, which is several times slower when it is called by itself. */
export const compareNames: (a: string, b: string) => number = new Intl.Collator().compare;

export function* chunksOf<Item>(items: readonly Item[], size: number): Generator<Item[]> {
  for (let at = 0; at < items.length; at += size) yield items.slice(at, at + size);
}
