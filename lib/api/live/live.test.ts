import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { HOLD_MS } from '../../model/live';
import { iso } from '../../model/time';
import { SharedAnswers } from './shared-answers';
import { versionOf, Watchers } from './watchers';

const ASKING_MS = 10;
const stays = new AbortController().signal;
let stored, asked, answers, watchers, question;

beforeEach(() => {
  vi.useFakeTimers();
  stored = { calls: 0, mark: 0, status: 200, askingMs: ASKING_MS };
  asked = [];
  answers = new SharedAnswers(Date.now);
  watchers = new Watchers(answers, async () => String(stored.mark), Date.now);
  question = {
    key: 'fleet',
    async ask(signal) {
      const [now, { calls, status, askingMs }] = [Date.now(), stored];
      asked.push(signal);
      await new Promise((resolve) => setTimeout(resolve, askingMs));
      return { status, body: { calls, now: iso(now) }, now };
    },
  };
});
afterEach(() => vi.useRealTimers());

const pass = (ms) => vi.advanceTimersByTimeAsync(ms);
const get = (signal = stays) => answers.get(question, String(stored.mark), signal);
const callsIn = ({ json }) => JSON.parse(json).calls;
function write(calls = 1) {
  stored.calls += calls;
  stored.mark++;
}

/** A page that keeps asking for changes, as the browser does. */
async function openTab() {
  const first = get();
  await pass(ASKING_MS);
  const [tab, closing] = [{ news: [], version: versionOf(await first) }, new AbortController()];
  void (async () => {
    while (!closing.signal.aborted && !tab.news.includes('ask')) {
      const [news] = await watchers.wait([{ question, version: tab.version, everyMs: 400 }], closing.signal);
      if (news) tab.news.push(news === 'ask' ? news : callsIn(news));
      if (news?.json) tab.version = versionOf(news);
    }
  })();
  return Object.assign(tab, { close: () => closing.abort() });
}

test('readers share an answer, but none gets one that began before its own write', async () => {
  const early = [get(), get()];
  await pass(1);
  write();
  const late = [get()];
  write();
  late.push(get());
  await pass(2 * ASKING_MS);
  expect((await Promise.all([...early, ...late])).map(callsIn)).toEqual([0, 0, 2, 2]);
  expect(asked).toHaveLength(2);
});

test('work stops when its last reader leaves, and a new reader is not given its remains', async () => {
  const readers = [new AbortController(), new AbortController()];
  for (const { signal } of readers) void get(signal);
  await pass(1);
  readers[0].abort();
  expect(asked[0].aborted).toBe(false);
  readers[1].abort();
  expect(asked[0].aborted).toBe(true);
  const next = get();
  await pass(2 * ASKING_MS);
  expect(callsIn(await next)).toBe(0);
  expect(asked.map(({ aborted }) => aborted)).toEqual([true, false]);
});

test('thirty idle tabs are sent nothing, and cost one answer every five seconds', async () => {
  const tabs = [];
  while (tabs.length < 30) tabs.push(await openTab());
  await pass(60_000);
  expect(tabs.flatMap(({ news }) => news)).toEqual([]);
  expect(asked.length).toBeLessThan(15);

  for (const tab of tabs) tab.close();
  await pass(2_000);
  const before = asked.length;
  write();
  await pass(60_000);
  expect(asked).toHaveLength(before);
  expect(vi.getTimerCount()).toBe(0);
});

test("this replica's write is pushed at once, another's soon, and a stream of them at the page's pace", async () => {
  const tab = await openTab();
  await pass(2_000);
  write();
  watchers.poke();
  await pass(ASKING_MS);
  expect(tab.news).toEqual([1]);

  await pass(2_000);
  write();
  await pass(200 + ASKING_MS);
  expect(tab.news).toEqual([1, 2]);

  for (let step = 0; step < 400; step++) {
    write();
    watchers.poke();
    await pass(10);
  }
  await pass(1_000);
  expect(tab.news.length).toBeLessThanOrEqual(2 + 4_000 / 400 + 1);
  expect(tab.news.at(-1)).toBe(402);
});

test.each([
  ['fails', { status: 503 }],
  ['never ends', { askingMs: 1e9 }],
])('a page is not told that all is well while its answer %s', async (_how, trouble) => {
  const tab = await openTab();
  Object.assign(stored, trouble);
  write();
  await pass(10_000 + HOLD_MS);
  expect(tab.news).toEqual(['ask']);
});

test("a page that has another replica's newer answer is not sent an older one", async () => {
  const tab = await openTab();
  const waiting = watchers.wait([{ question, version: `${Date.now() + 50}.other`, everyMs: 400 }], stays);
  const ended = vi.fn();
  void waiting.then(ended);
  await pass(100);
  expect(ended).not.toHaveBeenCalled();
  tab.close();
});

test('a replica sends what it works out for a page, and not what it has left from long before', async () => {
  void get();
  await pass(14_000);
  write(2);
  const waiting = watchers.wait([{ question, version: `${Date.now() + 2_000}.other`, everyMs: 400 }], stays);
  await pass(HOLD_MS);
  expect((await waiting).map(callsIn)).toEqual([2]);
});

test('advice that has every call so far stays the same as time passes, but not if it falls behind', async () => {
  const digestAt = async (now, asOf) => {
    const ask = async () => ({ status: 200, body: { asOf: iso(asOf), now: iso(now) }, now });
    return (await answers.get({ key: 'advice', ask }, `${now} ${asOf}`, stays)).digest;
  };
  const current = await digestAt(1_000, 1_000);
  expect(await digestAt(9_000, 9_000)).toBe(current);
  expect(await digestAt(9_000, 1_000)).not.toBe(current);
});

test.each([
  [1_500, 2_000, 1],
  [4_500, 6_000, 'ask'],
])(
  'a page that asks again only after %i ms learns of a change that takes %i ms to work out',
  async (pauseMs, askingMs, expected) => {
    const first = get();
    await pass(ASKING_MS);
    const slow = {
      key: question.key,
      ask: (signal) =>
        question.ask(signal).then((reply) => (signal.aborted ? { ...reply, status: 499 } : reply)),
    };
    const busy = { key: 'running', ask: async () => ({ status: 200, body: {}, now: Date.now() }) };
    const watches = [
      { question: slow, version: versionOf(await first), everyMs: 400 },
      { question: busy, version: '', everyMs: 400 },
    ];
    stored.askingMs = askingMs;
    write();
    let news;
    void (async () => {
      for (let polls = 0; polls < 8 && !news; polls++) {
        [news] = await watchers.wait(watches, stays);
        await new Promise((resolve) => setTimeout(resolve, pauseMs));
      }
    })();
    await pass(15_000);
    expect(news?.json ? callsIn(news) : news).toBe(expected);
  },
);

/** A page with this many answers, which all change with each write. It notes when the first of them reaches it. */
async function openBusyPage(answerCount) {
  const questions = Array.from({ length: answerCount }, (_, at) => ({ ...question, key: `answer ${at}` }));
  const watches = questions.map((one) => ({ question: one, version: '', everyMs: 400 }));
  const seen = [];
  void (async () => {
    while (seen.length < 1_000) {
      const news = await watchers.wait(watches, stays);
      news.forEach((one, at) => one?.json && (watches[at].version = versionOf(one)));
      if (news[0]?.json) seen.push(callsIn(news[0]));
    }
  })();
  await pass(3_000);
  return seen;
}

test('after a quiet spell, each of a few changes reaches a page of many answers at once', async () => {
  stored.askingMs = 40;
  const seen = await openBusyPage(14);
  for (let calls = 1; calls <= 5; calls++) {
    write();
    watchers.poke();
    await pass(stored.askingMs);
    expect(seen.at(-1)).toBe(calls);
    await pass(500);
  }
});

test('costly answers under a stream of writes take about a sixth of the time', async () => {
  stored.askingMs = 300;
  await openBusyPage(1);
  const before = asked.length;
  for (let step = 0; step < 600; step++) {
    write();
    watchers.poke();
    await pass(100);
  }
  const share = ((asked.length - before) * stored.askingMs) / 60_000;
  expect(share).toBeGreaterThan(1 / 8);
  expect(share).toBeLessThan(1 / 5);
});

test('a page gets an answer that another reader had worked out, without waiting out its request', async () => {
  const tab = await openTab();
  await pass(HOLD_MS + 50);
  write();
  void get();
  await pass(200 + ASKING_MS);
  expect(tab.news).toEqual([1]);
});
