import { DAY, HOUR, MINUTE, SECOND } from './time';

const threeDigits = (value: number): number => Number(value.toPrecision(3));

const counts = new Intl.NumberFormat('en-US');

export function formatCount(count: number): string {
  return counts.format(count);
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : noun.endsWith('s') ? 'es' : 's'}`;
}

/** Formats a duration to three digits. Seconds are used up to ten minutes, since that is how timeouts are set. */
export function formatDuration(ms: number): string {
  if (threeDigits(ms) < SECOND) return `${threeDigits(ms)} ms`;
  if (ms <= 10 * MINUTE) return `${threeDigits(ms / SECOND)} s`;
  return ms < 10 * HOUR ? `${threeDigits(ms / MINUTE)} min` : `${threeDigits(ms / HOUR)} h`;
}

/** A span of time in its largest whole unit. */
export function formatAge(ms: number): string {
  if (ms < 2 * MINUTE) return `${Math.max(0, Math.floor(ms / SECOND))} s`;
  if (ms < 2 * HOUR) return `${Math.floor(ms / MINUTE)} min`;
  return ms < 2 * DAY ? `${Math.floor(ms / HOUR)} h` : `${Math.floor(ms / DAY)} days`;
}

/** Never rounds a small rate to 0%, or a high one to 100%. */
export function formatRate(rate: number): string {
  const percent = rate * 100;
  if (percent > 0 && percent < 0.01) return '<0.01%';
  if (percent > 99.9 && percent < 100) return '>99.9%';
  return `${Number(percent.toFixed(percent < 1 ? 2 : 1))}%`;
}

export function formatBytes(bytes: number): string {
  return bytes < 1e9 ? `${threeDigits(bytes / 1e6)} MB` : `${threeDigits(bytes / 1e9)} GB`;
}
