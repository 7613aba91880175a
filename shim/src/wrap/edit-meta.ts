/** Edits a request's bytes in place, since writing the message anew would change numbers such as 1.0 and 2^63. */

const PUNCTUATION = /\\.|["{}[\],:]/g;

/** Where a member's value lies in the text of a valid JSON object. As in `JSON.parse`, the last of a name counts. */
function valueRange(object: string, name: string): [start: number, end: number] | undefined {
  let range: [number, number] | undefined;
  let [depth, from, inString, isWanted] = [0, object.indexOf('{') + 1, false, false];
  for (const { 0: mark, index } of object.matchAll(PUNCTUATION)) {
    if (mark === '"') inString = !inString;
    if (inString) continue;
    if (depth === 1 && ':,}'.includes(mark)) {
      const text = object.slice(from, index);
      if (isWanted) range = [index - text.trimStart().length, from + text.trimEnd().length];
      isWanted = mark === ':' && JSON.parse(text) === name;
      from = index + 1;
    }
    depth += Number('{['.includes(mark)) - Number('}]'.includes(mark));
  }
  return range;
}

/** The bytes of each element of a valid JSON array. */
export function elementsOf(array: Buffer): Buffer[] {
  const elements: Buffer[] = [];
  let [depth, from, inString] = [0, array.indexOf('[') + 1, false];
  for (const { 0: mark, index } of array.toString('latin1').matchAll(PUNCTUATION)) {
    if (mark === '"') inString = !inString;
    if (inString) continue;
    if (depth === 1 && ',]'.includes(mark)) {
      elements.push(array.subarray(from, index));
      from = index + 1;
    }
    depth += Number('{['.includes(mark)) - Number('}]'.includes(mark));
  }
  return elements;
}

/** Sets one member of a JSON object's text. `edit` gets the old value's text, or `{}` for none or `null`. */
function withMember(object: string, name: string, edit: (old: string) => string): string {
  const range = valueRange(object, name);
  if (!range)
    return object.replace(/\{(\s*\})?/, (_, empty?: string) => `{"${name}":${edit('{}')}${empty ?? ','}`);
  const old = object.slice(...range);
  return object.slice(0, range[0]) + edit(old === 'null' ? '{}' : old) + object.slice(range[1]);
}

/** Sets entries in the `_meta` of a request's `params`. A `_meta` that is no object is left for the server to refuse. */
export function withMeta(line: Buffer, entries: Record<string, string>): Buffer {
  const editMeta = (meta: string): string =>
    meta.startsWith('{')
      ? Object.entries(entries).reduce(
          (text, [key, value]) =>
            withMember(text, key, () => Buffer.from(JSON.stringify(value)).toString('latin1')),
          meta,
        )
      : meta;
  const editParams = (params: string): string =>
    params.startsWith('{') ? withMember(params, '_meta', editMeta) : params;
  return Buffer.from(withMember(line.toString('latin1'), 'params', editParams), 'latin1');
}
