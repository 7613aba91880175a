import { formatAge } from '../../model/format';
import { TICK_MS } from '../../model/time';
import type { Deploy } from '../../store/deploys/runs';

/** "2 min after", "as" or "20 s before". A start is known only to within a tick. */
export function timeAfter(deploy: Deploy, from: number): string {
  const ms = from - Date.parse(deploy.at);
  return Math.abs(ms) < TICK_MS ? 'as' : `${formatAge(Math.abs(ms))} ${ms > 0 ? 'after' : 'before'}`;
}
