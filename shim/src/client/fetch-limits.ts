import { justAfter } from './limits.js';
import type { ClientTraits } from './traits.js';

/** Node's `fetch` gives up on an answer that is quiet for this long. */
const FETCH_LIMIT_MS = 300_000;

interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
}

const limits = new WeakMap<object, number>();

/** The process's own dispatcher, which may be a proxy's. Undici keeps one for each version of its handler API. */
function globalDispatcherFor(handler: object): Dispatcher {
  const slot = (form: number): unknown =>
    Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${form}`));
  return (('onConnect' in handler ? undefined : slot(2)) ?? slot(1)) as Dispatcher;
}

/** Raises the limits of a transport's `fetch`, if they would end a call before its deadline. */
export function raiseFetchLimits(transport: object, deadlineMs: number, traits: ClientTraits): void {
  const ms = justAfter(deadlineMs);
  if (ms <= (limits.get(transport) ?? FETCH_LIMIT_MS)) return;
  limits.set(transport, ms);
  const dispatch: Dispatcher['dispatch'] = (options, handler) => {
    const limit = limits.get(transport);
    return globalDispatcherFor(handler).dispatch(
      { ...options, headersTimeout: limit, bodyTimeout: limit },
      handler,
    );
  };
  traits.offerDispatcher(transport, { dispatch });
}
