import { useEffect, useState } from 'react';
import useSWR, { mutate } from 'swr';
import { VERSION_HEADER } from '@/lib/model/live';
import { type Received, watchAnswer, withoutWatching } from './watch';

const TIMEOUT_MS = 10_000;

/** The first change shows at once. While changes keep coming, the page is redrawn no more often than this. */
const EVERY_MS = 400;

/** This suits answers that are costly to work out and that change slowly. */
export const SLOW_POLL_MS = 5_000;

export interface Freshness {
  /** The time of the last update is taken from the browser's clock. */
  updatedAt: number;
  /** If the last update failed, this says why. */
  failure: string | undefined;
  /** A costly answer may be this much later than another before it counts as stale. */
  everyMs: number;
}

interface Live<Data> extends Freshness {
  data: Data;
  /** The API refused the request as invalid, or found nothing under that name. */
  refused: boolean;
  /** The URL has changed, and `data` is still the answer to the previous one. */
  loading: boolean;
}

/** Calls the API. A failure is thrown with the API's own message, and with the HTTP status as its cause. */
async function fetchJson<Data>(
  url: string,
  init: RequestInit,
): Promise<Pick<Received<Data>, 'data' | 'version'>> {
  const response = await fetch(url, init).catch(() => {
    throw new Error('Tailwatch does not answer');
  });
  // Loading the page again leads to sign-in, and back. A form is left alone, so that its input is not lost.
  if (response.status === 401 && !init.method) location.reload();
  const body = (await response.json().catch(() => undefined)) as (Data & { error?: string }) | undefined;
  if (response.ok && (body || init.method))
    return { data: body as Data, version: response.headers.get(VERSION_HEADER) ?? '' };
  if (response.ok) throw new Error('Tailwatch is slow to answer');
  throw new Error(body?.error ?? `Tailwatch answered HTTP ${response.status}`, { cause: response.status });
}

/** Sends a change to the API, then brings every feed on the page up to date. */
export async function request<Answer>(method: string, url: string, body?: object): Promise<Answer> {
  const headers = { 'content-type': 'application/json' };
  const { data: answer } = await fetchJson<Answer>(url, { method, headers, body: JSON.stringify(body) });
  // An answer that is on its way may be from before the change, so the watch ends and begins again.
  await withoutWatching(() => mutate(() => true));
  return answer;
}

/** Replaces the item with this id, or adds an item when there is no id. */
export const saveTo = (collection: string, id: string | undefined, values: object): Promise<unknown> =>
  id ? request('PUT', `${collection}/${id}`, values) : request('POST', collection, values);

/** Keeps an API answer current, starting from the one that the page was rendered with. */
export function useLive<Data>(url: string, initial: Data, everyMs = EVERY_MS): Live<Data> {
  const { data, error, isLoading, isValidating } = useSWR<Received<Data>, Error>(
    url,
    async (key: string) => {
      const signal = AbortSignal.timeout(TIMEOUT_MS + everyMs);
      return { url: key, ...(await fetchJson<Data>(key, { signal })), updatedAt: Date.now() };
    },
    {
      dedupingInterval: 0,
      focusThrottleInterval: 0,
      keepPreviousData: true,
      // A dashboard on loopback is reachable even when the browser thinks that it is offline.
      isOnline: () => true,
      onErrorRetry: (_error, _key, _config, revalidate) => void setTimeout(() => void revalidate(), 1_000),
    },
  );
  // SWR may hold an answer from an earlier visit, older than the page itself.
  const [first] = useState(() => ({ data: initial, updatedAt: Date.now(), url, leftOver: data }));
  const newest = data && data !== first.leftOver ? data : first;
  // A watch would vouch for an old answer, and make SWR drop the new one that is on its way.
  const isWatched = newest === data && data.url === url && !error && !isValidating;
  useEffect(() => (isWatched ? watchAnswer(url, everyMs) : undefined), [isWatched, url, everyMs]);
  return {
    data: newest.data,
    updatedAt: newest.updatedAt,
    failure: error?.message,
    refused: error?.cause === 400 || error?.cause === 404,
    // However seldom an answer changes, its watch vouches for it every few seconds.
    everyMs: Math.min(everyMs, SLOW_POLL_MS),
    loading: isLoading && url !== first.url,
  };
}
