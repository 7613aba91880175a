import { MAX_DELAY_MS } from '../checks.js';
import { offerDispatcher } from '../sdk/internals.js';
import { MARGIN_MS } from './deadline.js';

/** Node's `fetch` gives up on an answer that is quiet for this long. */
const FETCH_LIMIT_MS = 300_000;

interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
}

const limits = new WeakMap<object, number>();

/** Where `fetch` keeps the process's dispatcher, which may be a proxy's. Undici has a slot for each form of handler. */
function globalDispatcherFor(handler: object): Dispatcher {
  const slot = (form: number): unknown =>
    Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${form}`));
  return (('onConnect' in handler ? undefined : slot(2)) ?? slot(1)) as Dispatcher;
}

/** Moves `fetch`'s limits on a transport to beyond a deadline that they would beat. */
export function outlastFetch(transport: object, deadlineMs: number): void {
  const ms = Math.min(deadlineMs + MARGIN_MS, MAX_DELAY_MS);
  if (ms <= (limits.get(transport) ?? FETCH_LIMIT_MS)) return;
  limits.set(transport, ms);
  const dispatch: Dispatcher['dispatch'] = (options, handler) => {
    const limit = limits.get(transport);
    return globalDispatcherFor(handler).dispatch(
      { ...options, headersTimeout: limit, bodyTimeout: limit },
      handler,
    );
  };
  offerDispatcher(transport, { dispatch });
}
