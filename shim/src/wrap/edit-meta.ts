/** Edits a request's bytes in place, since writing the message anew would change numbers such as 1.0 and 2^63. */

/** Where the string that opens at `from` closes. A quote after an odd number of backslashes is part of it. */
function endOfString(json: string, from: number): number {
  for (let at = json.indexOf('"', from + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let before = at - 1;
    while (json[before] === '\\') before--;
    if ((at - before) % 2 === 1) return at;
  }
  return json.length;
}

/** The places of the brackets, colons and commas that belong to a valid JSON object or array itself. */
function marksOf(json: string): number[] {
  const marks: number[] = [];
  for (let at = 0, depth = 0; at < json.length; at++) {
    const mark = json[at];
    if (mark === '"') at = endOfString(json, at);
    else if (mark === '{' || mark === '[') {
      if (++depth === 1) marks.push(at);
    } else if (mark === '}' || mark === ']') {
      if (depth-- === 1) marks.push(at);
    } else if (depth === 1 && (mark === ':' || mark === ',')) marks.push(at);
  }
  return marks;
}

/** Where a member's value lies in the text of a valid JSON object. As in `JSON.parse`, the last of a name counts. */
function valueRange(object: string, name: string): [start: number, end: number] | undefined {
  const marks = marksOf(object);
  for (let colon = marks.length - 2; colon > 0; colon -= 2) {
    const [from, end] = [marks[colon]! + 1, marks[colon + 1]!];
    if (JSON.parse(object.slice(marks[colon - 1]! + 1, from - 1)) !== name) continue;
    const text = object.slice(from, end);
    return [end - text.trimStart().length, from + text.trimEnd().length];
  }
  return undefined;
}

/** The bytes of each element of a valid JSON array that is not empty. */
export function elementsOf(array: Buffer): Buffer[] {
  const marks = marksOf(array.toString('latin1'));
  return marks.slice(1).map((end, at) => array.subarray(marks[at]! + 1, end));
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
