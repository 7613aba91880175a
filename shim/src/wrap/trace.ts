import { parseJson, textField } from '../../../protocol/fields.js';

const MAX_ATTEMPTS = 5;

/**
 * Puts the wrapper's span in a request's `_meta`, so that a server that also reports is counted once. It edits
 * the bytes, since writing the message anew would change numbers such as 1.0 and 2^63.
 */
export function withTraceParent(line: Buffer, params: object, traceparent: string): Buffer {
  const text = line.toString('latin1');
  const own = `"traceparent":"${traceparent}"`;
  const meta = Reflect.get(params, '_meta') as object | undefined;
  const [place, replace] =
    textField(meta, 'traceparent') !== undefined
      ? [/"traceparent"\s*:\s*"[^"\\]*"/g, (): string => own]
      : meta
        ? [
            /"_meta"\s*:\s*\{/g,
            (found: string): string => found + own + (Object.keys(meta).length > 0 ? ',' : ''),
          ]
        : [/"params"\s*:\s*\{/g, (found: string): string => `${found}"_meta":{${own}},`];
  // The arguments can have keys of the same names.
  for (const { 0: found, index } of [...text.matchAll(place)].slice(0, MAX_ATTEMPTS)) {
    const edited = text.slice(0, index) + replace(found) + text.slice(index + found.length);
    if (textField(parseJson(edited), 'params', '_meta', 'traceparent') === traceparent)
      return Buffer.from(edited, 'latin1');
  }
  return line;
}
