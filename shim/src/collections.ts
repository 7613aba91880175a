export function getOrCreate<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  create: () => NoInfer<Value>,
): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

/** Drops the oldest entry of a set or map that has grown past `max`. */
export function limitSize(entries: Set<unknown> | Map<unknown, unknown>, max: number): void {
  if (entries.size > max) entries.delete(entries.keys().next().value);
}

export const withoutUndefined = <Given extends object>(all: Given): Partial<Given> =>
  Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)) as Partial<Given>;
