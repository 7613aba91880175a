import { clientInfoOf, offerDispatcher, type Target, targetOf } from '../sdk/internals.js';

/** What the guard needs to know of a client, beyond the public methods that it hooks. */
export interface ClientTraits {
  clientInfo(): unknown;
  targetOf(transport: unknown): Target | undefined;
  offerDispatcher(transport: object, dispatcher: object): void;
  /** The client's limit on a call that is given none, if that is known. */
  defaultTimeoutMs?: number;
}

export const sdkTraits = (client: object): ClientTraits => ({
  clientInfo: () => clientInfoOf(client),
  targetOf,
  offerDispatcher,
  defaultTimeoutMs: 60_000,
});
