import { type ReactNode, useSyncExternalStore } from 'react';
import { DAY } from '@/lib/model/time';

const WITHOUT_YEAR_MS = 180 * DAY;

const neverChanges = (): (() => void) => () => {};

/** This is false on the server, which knows neither the reader's time zone nor the page's address. */
export function useInBrowser(): boolean {
  return useSyncExternalStore(
    neverChanges,
    () => true,
    () => false,
  );
}

// Making a formatter takes far longer than using one.
const FORMATS = {
  day: new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short' }),
  minutes: new Intl.DateTimeFormat('en-GB', { timeStyle: 'short' }),
  seconds: new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' }),
};

export function formatDay(time: number): string {
  return FORMATS.day.format(time);
}

export function formatClock(time: number, seconds = false): string {
  return FORMATS[seconds ? 'seconds' : 'minutes'].format(time);
}

/** Formats a time in the reader's time zone, with the date unless it is today. */
export function formatTimestamp(time: number, seconds = false): string {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  const year = Math.abs(time - Date.now()) > WITHOUT_YEAR_MS ? ` ${new Date(time).getFullYear()}` : '';
  return `${isToday ? '' : `${formatDay(time)}${year} `}${formatClock(time, seconds)}`;
}

type Props = { at: string; seconds?: boolean; className?: string };

export function Timestamp({ at, seconds, className = '' }: Props): ReactNode {
  return (
    <time dateTime={at} title={at} className={`whitespace-nowrap tabular-nums ${className}`}>
      {useInBrowser() ? formatTimestamp(Date.parse(at), seconds) : '…'}
    </time>
  );
}

/** Adds a clause such as " · last used 14:05" to a line, if there is a time to show. */
export const TimeNote = ({ label, at }: { label: string; at: string | null }): ReactNode =>
  at && (
    <>
      {` · ${label} `}
      <Timestamp at={at} />
    </>
  );
