const MAX_ENTRIES = 5_000;
const MAX_KEY = 200;

/** Caches a function of short texts that most spans repeat, such as names. */
export function memoize<Result>(work: (text: string) => Result): (text: string) => Result {
  const known = new Map<string, Result>();
  return (text) => {
    if (text.length > MAX_KEY) return work(text);
    let result = known.get(text);
    if (result === undefined) {
      if (known.size >= MAX_ENTRIES) known.clear();
      known.set(text, (result = work(text)));
    }
    return result;
  };
}
