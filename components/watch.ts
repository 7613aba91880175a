/** Keeps all of a page's answers current with one request, which the dashboard holds until any of them changes. */
import { mutate, SWRConfig } from 'swr';
import type { Changes } from '@/lib/api/live/serve-changes';
import { keysWith } from '@/lib/model/collections';
import { CHANGES_PATH, CLOCK_KEYS, HOLD_MS } from '@/lib/model/live';

const TIMEOUT_MS = HOLD_MS + 5_000;
const RETRY_MS = 1_000;

/** An answer as SWR holds it. The time of the last update is taken from the browser's clock. */
export interface Received<Data = unknown> {
  url: string;
  data: Data;
  /** It stays with the answer, since SWR drops an answer that another has overtaken. */
  version: string;
  updatedAt: number;
}

const versionAt = (url: string): string =>
  (SWRConfig.defaultValue.cache.get(url)?.data as Received | undefined)?.version ?? '';

const watches = new Set<{ url: string; everyMs: number }>();
/** These are being asked for by themselves, which shows what is wrong with them. */
const asking = new Set<string>();
let pauses = 0;
let polling: AbortController | undefined;
let restarting: ReturnType<typeof setTimeout> | undefined;

function askAlone(url: string): void {
  asking.add(url);
  const pause = new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  void Promise.allSettled([mutate(url), pause]).then(() => {
    asking.delete(url);
    restart();
  });
}

/** An answer that has not changed is as good as a new one, apart from the time that ages are counted from. */
function confirmed(data: unknown, now: string): unknown {
  const old = data as Record<string, unknown>;
  const clocks = CLOCK_KEYS.filter((key) => key in old && old[key] === old.now);
  return clocks.length > 0 ? { ...old, ...keysWith(now, ...clocks) } : data;
}

function take(urls: readonly string[], { changes, now }: Changes): void {
  for (const url of urls) {
    const change = changes.find((one) => one.url === url);
    if (change && !change.version) {
      askAlone(url);
      continue;
    }
    const update = (old?: Received): Received | undefined =>
      old && {
        url,
        data: change?.answer ?? confirmed(old.data, now),
        version: change?.version ?? old.version,
        updatedAt: Date.now(),
      };
    void mutate(url, update, { revalidate: false });
  }
}

async function poll(signal: AbortSignal): Promise<void> {
  while (!document.hidden && pauses === 0) {
    const byUrl = new Map([...watches].filter(({ url }) => !asking.has(url)).map((one) => [one.url, one]));
    if (byUrl.size === 0) return;
    const watch = Array.from(byUrl.values(), (one) => ({ ...one, version: versionAt(one.url) }));
    const changes = await fetch(CHANGES_PATH, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ watch }),
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    })
      .then((response) => (response.ok ? (response.json() as Promise<Changes>) : undefined))
      .catch(() => undefined);
    if (signal.aborted) return;
    // If the request fails, the page falls back on asking for each answer once a second.
    if (changes) take([...byUrl.keys()], changes);
    else for (const url of byUrl.keys()) askAlone(url);
  }
}

/** The pause lets a page's several answers join one request. */
function restart(): void {
  polling?.abort();
  clearTimeout(restarting);
  restarting = setTimeout(() => void poll((polling = new AbortController()).signal), 20);
}

export async function withoutWatching(work: () => Promise<unknown>): Promise<void> {
  pauses++;
  restart();
  await work().finally(() => pauses--);
  restart();
}

/** Returns what ends the watch. */
export function watchAnswer(url: string, everyMs: number): () => void {
  const watch = { url, everyMs };
  watches.add(watch);
  document.addEventListener('visibilitychange', restart);
  restart();
  return () => {
    watches.delete(watch);
    restart();
  };
}
