import { plural } from '../model/format';

/** Thrown while reading one span. It is not an Error, since a request can hold thousands and none needs a stack. */
export class Rejection {
  constructor(readonly reason: string) {}
}

/** "2 spans: the trace id is …; 1 span: …" */
export function summarise(reasons: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const reason of reasons) counts.set(reason, (counts.get(reason) ?? 0) + 1);
  return Array.from(counts, ([reason, count]) => `${plural(count, 'span')}: ${reason}`).join('; ');
}
