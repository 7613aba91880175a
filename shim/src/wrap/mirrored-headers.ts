/** From protocol 2026-07-28 on, headers repeat parts of a request's body, and a server refuses one where they differ. */
import { field, textField } from '../../../protocol/fields.js';
import { isObject } from '../checks.js';
import { type Message, modernVersionOf } from '../core/messages.js';

/** What a method acts on: the param that `Mcp-Name` repeats, and the list that has its input schema. */
const SUBJECTS = new Map<string | undefined, { param: string; list?: string }>([
  ['tools/call', { param: 'name', list: 'tools' }],
  ['prompts/get', { param: 'name' }],
  ['resources/read', { param: 'uri' }],
  ...['get', 'update', 'cancel'].map((verb) => [`tasks/${verb}`, { param: 'taskId' }] as const),
  ...['poll', 'stream', 'subscribe', 'unsubscribe'].map(
    (verb) => [`events/${verb}`, { param: 'name', list: 'events' }] as const,
  ),
]);
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

interface MirroredArgument {
  header: string;
  path: string[];
}

/** A header holds plain ASCII as it is, and other text as `=?base64?…?=`. */
const encode = (text: string): string =>
  /^[\t\x20-\x7e]+$/.test(text) && text === text.trim() && !text.startsWith('=?base64?')
    ? text
    : `=?base64?${Buffer.from(text).toString('base64')}?=`;

/** An integer past 2^53 gets no header, since parsing has changed its digits. */
const hasHeaderForm = (value: unknown): value is string | boolean | number =>
  typeof value === 'number'
    ? Math.abs(value) <= Number.MAX_SAFE_INTEGER
    : typeof value === 'string' || typeof value === 'boolean';

/** The mark `x-mcp-header` counts only along a chain of `properties`. */
function mirroredIn(schema: unknown, parents: string[] = []): MirroredArgument[] {
  const properties = field(schema, 'properties');
  return Object.entries(isObject(properties) ? properties : {}).flatMap(([key, property]) => {
    const path = [...parents, key];
    const name = textField(property, 'x-mcp-header') ?? '';
    return HEADER_NAME.test(name)
      ? [{ header: `mcp-param-${name.toLowerCase()}`, path }]
      : mirroredIn(property, path);
  });
}

/** The method that lists the schema of what `message` calls, if there is one. */
export function listMethodFor(message: Message): string | undefined {
  const list = SUBJECTS.get(message.method)?.list;
  return list && `${list}/list`;
}

export class MirroredHeaders {
  /** By list and name, such as `tools search`. */
  readonly #arguments = new Map<string, MirroredArgument[]>();

  /** Remembers the mirrored arguments in a list's result, and ignores other results. */
  learn(method: string | undefined, result: unknown): void {
    const [, list] = /^(tools|events)\/list$/.exec(method ?? '') ?? [];
    const entries = list && field(result, list);
    for (const entry of Array.isArray(entries) ? entries : []) {
      const key = `${list} ${textField(entry, 'name')}`;
      const mirrored = mirroredIn(field(entry, 'inputSchema'));
      if (mirrored.length > 0) this.#arguments.set(key, mirrored);
      else this.#arguments.delete(key);
    }
  }

  of(message: Message | undefined): Record<string, string> {
    const version = modernVersionOf(message);
    if (!version || !message?.method) return {};
    const headers: Record<string, string> = { 'mcp-protocol-version': version, 'mcp-method': message.method };
    const subject = SUBJECTS.get(message.method);
    const name = subject && textField(message.params, subject.param);
    if (name === undefined) return headers;
    headers['mcp-name'] = encode(name);
    for (const { header, path } of this.#arguments.get(`${subject?.list} ${name}`) ?? []) {
      const value = field(message.params, 'arguments', ...path);
      if (hasHeaderForm(value)) headers[header] = encode(String(value));
    }
    return headers;
  }
}
