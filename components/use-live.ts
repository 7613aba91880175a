import { useState } from 'react';
import useSWR from 'swr';

const PATIENCE_MS = 10_000;

/** With the time that an export, an answer and a render take, a call still shows within 2 s. */
const POLL_MS = 750;
/** Heartbeats come once a second, and progress should show within two. */
export const PROGRESS_POLL_MS = 500;

/** For answers that take work, and change slowly. */
export const SLOW_POLL_MS = 5_000;

export interface Freshness {
  /** On the browser's clock. */
  updatedAt: number;
  /** Why the last update failed. */
  failure: string | undefined;
  everyMs: number;
}

export interface Live<Data> extends Freshness {
  data: Data;
  /** The failure is the question's fault. */
  refused: boolean;
  /** The data still answers the previous question. */
  loading: boolean;
}

async function fetchJson<Data>(url: string, everyMs: number): Promise<{ data: Data; updatedAt: number }> {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS + everyMs) }).catch(() => {
    throw new Error('Tailwatch does not answer');
  });
  // The page itself leads to sign-in, and back.
  if (response.status === 401) location.reload();
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && body) return { data: body as Data, updatedAt: Date.now() };
  throw new Error(
    (body as { error?: string } | undefined)?.error ?? `Tailwatch answered HTTP ${response.status}`,
    { cause: response.status },
  );
}

/** Keeps an API answer current, starting from the one that the page was rendered with. */
export function useLive<Data>(url: string, initial: Data, everyMs = POLL_MS): Live<Data> {
  const [first] = useState(() => ({ data: initial, updatedAt: Date.now(), url }));
  const { data, error, isLoading } = useSWR<{ data: Data; updatedAt: number }, Error>(
    url,
    (key: string) => fetchJson<Data>(key, everyMs),
    {
      refreshInterval: everyMs,
      dedupingInterval: 0,
      focusThrottleInterval: 0,
      keepPreviousData: true,
      // The dashboard may be on loopback, whatever the browser thinks of the network.
      isOnline: () => true,
      onErrorRetry: (_error, _key, _config, revalidate) => void setTimeout(() => void revalidate(), 1_000),
    },
  );
  // SWR may hold an answer from an earlier visit, older than the page itself.
  const newest = data && (url !== first.url || data.updatedAt >= first.updatedAt) ? data : first;
  return {
    data: newest.data,
    updatedAt: newest.updatedAt,
    failure: error?.message,
    refused: error?.cause === 400 || error?.cause === 404,
    everyMs,
    loading: isLoading && url !== first.url,
  };
}
