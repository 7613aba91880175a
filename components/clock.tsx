import { type ReactNode, useSyncExternalStore } from 'react';

const never = (): (() => void) => () => {};

/** False while rendering on the server, which knows neither the reader's time zone nor the page's address. */
export function useInBrowser(): boolean {
  return useSyncExternalStore(
    never,
    () => true,
    () => false,
  );
}

export function formatDay(time: number): string {
  return new Date(time).toLocaleDateString('en-GB', { day: 'numeric', month: 'short' });
}

export function formatClock(time: number, seconds = false): string {
  return new Date(time).toLocaleTimeString('en-GB', { timeStyle: seconds ? 'medium' : 'short' });
}

/** In the reader's time zone, with the date unless it is today's. */
export function formatMoment(time: number, seconds = false): string {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return `${isToday ? '' : `${formatDay(time)} `}${formatClock(time, seconds)}`;
}

export function Moment({ at, seconds }: { at: string; seconds?: boolean }): ReactNode {
  return (
    <time dateTime={at} title={at} className="whitespace-nowrap tabular-nums">
      {useInBrowser() ? formatMoment(Date.parse(at), seconds) : '…'}
    </time>
  );
}
