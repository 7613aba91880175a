import type { ReactNode } from 'react';
import { plural } from '@/lib/model/format';
import type { FleetServer } from '@/lib/views/fleet/list-servers';

const HEIGHT = 28;
const PITCH = 4;

/** This is plain SVG, since two hundred charts from a library would make the page crawl. */
export function Sparkline({ calls, bad }: FleetServer['sparkline']): ReactNode {
  const most = Math.max(1, ...calls);
  // One bad call among thousands still shows, as a sliver.
  const bars = (counts: number[]): string =>
    counts
      .map((count, at) =>
        count > 0 ? `M${at * PITCH} ${HEIGHT}h3v-${Math.max(1, (count / most) * HEIGHT).toFixed(1)}h-3z` : '',
      )
      .join('');
  const label = `Calls over time; ${plural(bad.filter(Boolean).length, 'period')} of ${bad.length} had bad ones`;
  return (
    <svg
      viewBox={`0 0 ${calls.length * PITCH} ${HEIGHT}`}
      preserveAspectRatio="none"
      className="h-8 w-full lg:w-32"
    >
      <title>{label}</title>
      <path d={`M0 ${HEIGHT}h${calls.length * PITCH}`} className="stroke-line" />
      <path d={bars(calls)} className="fill-ok" />
      <path d={bars(bad)} className="fill-timeout" />
    </svg>
  );
}
