import { clientInfoOf, offerDispatcher, type Target, targetOf } from '../sdk/internals.js';

/** What the guard needs to know of a client, beyond the public methods that it hooks. */
export interface ClientTraits {
  clientInfo(): unknown;
  targetOf(transport: unknown): Target | undefined;
  offerDispatcher(transport: object, dispatcher: object): void;
  /** The client's limit on a call that is given none, if that is known. */
  defaultTimeoutMs?: number;
  /** The arguments after the message, for a request of the guard's own. A seam can send none. */
  ownRequestArgs?(timeout: number): unknown[];
}

/** A schema that lets any result pass, in the forms that SDK 1.x and 2.x read. */
const ANY_RESULT = {
  parse: (data: unknown) => data,
  safeParse: (data: unknown) => ({ success: true, data }),
  '~standard': { version: 1, vendor: 'tailwatch', validate: (value: unknown) => ({ value }) },
};

export const sdkTraits = (client: object): ClientTraits => ({
  clientInfo: () => clientInfoOf(client),
  targetOf,
  offerDispatcher,
  defaultTimeoutMs: 60_000,
  ownRequestArgs: (timeout) => [ANY_RESULT, { timeout }],
});
