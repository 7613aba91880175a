/** A pattern is one or more names with commas between them, in which `*` stands for anything. Letter case plays no part. */
import { oneLine } from '../../protocol/scrub';

/** "billing, crm-*" has two parts. */
export const partsOf = (pattern: string): string[] => pattern.split(',').map(oneLine).filter(Boolean);

const comparable = (text: string): string => text.normalize().toLowerCase();

function fits(part: string, name: string): boolean {
  const text = comparable(name);
  const [first = '', ...parts] = comparable(part).split('*');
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

/** The whole pattern counts as a part too, since a name can have a comma in it. */
const partsThatFit = (pattern: string, name: string): string[] =>
  (pattern.includes(',') ? [pattern, ...partsOf(pattern)] : [pattern.trim()]).filter((part) =>
    fits(part, name),
  );

export const matches = (pattern: string, name: string): boolean => partsThatFit(pattern, name).length > 0;

/** How closely a pattern that matches describes the name. More letters are more exact, and the bare name most of all. */
export const exactness = (pattern: string, name: string): number =>
  Math.max(
    ...partsThatFit(pattern, name).map(
      (part) => part.replaceAll('*', '').length + Number(!part.includes('*')),
    ),
  );
