import type { ReactNode } from 'react';
import { plural } from '@/lib/model/format';
import type { FleetServer } from '@/lib/views/fleet/list-servers';

const HEIGHT = 28;
const PITCH = 4;

interface BarsProps {
  label: string;
  /** Counts and their colour. Each layer is drawn over the last, on the first one's scale. */
  layers: [counts: number[], color: string][];
  className: string;
}

/** This is plain SVG, since two hundred charts from a library would make the page crawl. */
export function Bars({ label, layers, className }: BarsProps): ReactNode {
  const [all] = layers[0]!;
  const most = Math.max(1, ...all);
  // One bad call among thousands still shows, as a sliver.
  const bars = (counts: number[]): string =>
    counts
      .map((count, at) =>
        count > 0 ? `M${at * PITCH + 1.5} ${HEIGHT}v-${Math.ceil((count / most) * HEIGHT)}` : '',
      )
      .join('');
  return (
    <svg viewBox={`0 0 ${all.length * PITCH} ${HEIGHT}`} preserveAspectRatio="none" className={className}>
      <title>{label}</title>
      <path d={`M0 ${HEIGHT}h${all.length * PITCH}`} className="stroke-line" />
      {layers.map(([counts, color]) => (
        <path key={color} d={bars(counts)} stroke={color} strokeWidth={3} />
      ))}
    </svg>
  );
}

export function Sparkline({ calls, bad }: FleetServer['sparkline']): ReactNode {
  return (
    <Bars
      label={`Calls over time; ${plural(bad.filter(Boolean).length, 'period')} of ${bad.length} had bad ones`}
      layers={[
        [calls, 'var(--color-ok)'],
        [bad, 'var(--color-timeout)'],
      ]}
      className="h-8 w-full lg:w-28"
    />
  );
}
