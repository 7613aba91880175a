/** What the methods other than `tools/call` say about a server's health. */
import { OTHER } from './names';

// These stay open until their caller leaves or a task ends, so their ending says nothing of the server.
const OPEN_ENDED = new Set(['subscriptions/listen', 'tasks/result']);

/** Whether callers are in trouble when the method fails. Unknown methods and requests for input are left out. */
export const isDependedOn = (method: string): boolean =>
  method !== OTHER && !method.endsWith('(input required)') && !OPEN_ENDED.has(method);

/** A success of these shows the server at work. A handshake, a list or a ping shows only that it is up. */
export const CONTENT_METHODS = ['resources/read', 'prompts/get', 'completion/complete'];

export const isContentMethod = ({ kind, name }: { kind: string; name: string | null }): boolean =>
  kind === 'method' && CONTENT_METHODS.includes(name!);
