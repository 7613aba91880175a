/** Prometheus's text format. */

export type Labels = Record<string, string>;
export type Sample = [labels: Labels, value: number | null | undefined, suffix?: string];

export interface Family {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  samples: Sample[];
}

/** `countIn` gives the count of one bucket alone, by its upper bound. */
export function histogramSamples(
  labels: Labels,
  edges: readonly number[],
  countIn: (edge: number) => number,
  sum: number,
): Sample[] {
  let count = 0;
  const buckets = edges.map((edge): Sample => [
    { ...labels, le: edge === Infinity ? '+Inf' : String(edge) },
    (count += countIn(edge)),
    '_bucket',
  ]);
  return [...buckets, [labels, sum, '_sum'], [labels, count, '_count']];
}

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const quoted = (text: string): string => `"${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;

function linesOf({ name, type, help, samples }: Family): string[] {
  const lines = samples.flatMap(([labels, value, suffix = '']) => {
    const pairs = Object.entries(labels).map(([key, text]) => `${key}=${quoted(text)}`);
    return typeof value === 'number'
      ? `tailwatch_${name}${suffix}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}`
      : [];
  });
  return lines.length > 0
    ? [`# HELP tailwatch_${name} ${help}`, `# TYPE tailwatch_${name} ${type}`, ...lines]
    : [];
}

/** A sample with no value is left out, since no data is not 0. */
export const exposition = (families: readonly Family[]): string =>
  `${families.flatMap(linesOf).join('\n')}\n`;
