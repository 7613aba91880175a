/** Prometheus's text format. */

import { memoize } from '../../model/memoize';

export type Labels = Record<string, string>;
export type Sample = [labels: Labels, value: number | null | undefined];

export interface Family {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  /** Whole lines, each with its line end. A large fleet has megabytes of them, so each server's are kept as bytes. */
  lines: Buffer[];
}

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

export const seconds = (ms: number | null): number | null => (ms === null ? null : ms / 1_000);

const quoted = memoize((text) => `"${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`);

function pairsOf(labels: Labels): string {
  let pairs = '';
  for (const key in labels) pairs += `${pairs && ','}${key}=${quoted(labels[key]!)}`;
  return pairs;
}

const lineOf = (name: string, pairs: string, value: number): string =>
  `tailwatch_${name}${pairs && `{${pairs}}`} ${value}\n`;

/** A sample with no value is left out, since no data is not 0. */
export const linesOf = (name: string, samples: readonly Sample[]): Buffer =>
  Buffer.from(
    samples
      .map(([labels, value]) => (typeof value === 'number' ? lineOf(name, pairsOf(labels), value) : ''))
      .join(''),
  );

export const gauge = (name: string, help: string, samples: readonly Sample[]): Family => ({
  name,
  type: 'gauge',
  help,
  lines: [linesOf(name, samples)],
});

/** `countIn` gives the count of one bucket alone, by its upper bound. */
export function histogramLines(
  name: string,
  labels: Labels,
  edges: readonly number[],
  countIn: (edge: number) => number,
  sum: number,
): Buffer {
  const pairs = pairsOf(labels);
  let count = 0;
  const buckets = edges.map((edge) =>
    lineOf(`${name}_bucket`, `${pairs},le="${edge === Infinity ? '+Inf' : edge}"`, (count += countIn(edge))),
  );
  return Buffer.from(
    [...buckets, lineOf(`${name}_sum`, pairs, sum), lineOf(`${name}_count`, pairs, count)].join(''),
  );
}

export const exposition = (families: readonly Family[]): Buffer =>
  Buffer.concat(
    families
      .filter(({ lines }) => lines.some(({ length }) => length > 0))
      .flatMap(({ name, type, help, lines }) => [
        Buffer.from(`# HELP tailwatch_${name} ${help}\n# TYPE tailwatch_${name} ${type}\n`),
        ...lines,
      ]),
  );
