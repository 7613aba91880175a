/** Whether a name fits a pattern in which `*` stands for anything. Letter case plays no part. */
export function matches(pattern: string, name: string): boolean {
  const text = name.toLowerCase();
  const [first = '', ...parts] = pattern.toLowerCase().split('*');
  const last = parts.pop();
  if (last === undefined) return text === first;
  // A regular expression with many wildcards could take for ever, so none is used.
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const part of parts) {
    if (!text.includes(part, at)) return false;
    at = text.indexOf(part, at) + part.length;
  }
  return at <= text.length - last.length && text.endsWith(last);
}
