import type { ReactNode } from 'react';
import type { Outcome } from '@/protocol/conventions';

/** Charts stack outcomes in this order, so that bad ones sit on the axis and are easy to compare. */
export const OUTCOME_STYLES: Record<Outcome, { label: string; color: string }> = {
  timeout: { label: 'Timeout', color: 'var(--color-timeout)' },
  client_timeout: { label: 'Client timeout', color: 'var(--color-client-timeout)' },
  error: { label: 'Error', color: 'var(--color-error)' },
  rejected: { label: 'Refused', color: 'var(--color-rejected)' },
  lost: { label: 'Lost', color: 'var(--color-lost)' },
  disconnected: { label: 'Disconnected', color: 'var(--color-disconnected)' },
  cancelled: { label: 'Cancelled', color: 'var(--color-cancelled)' },
  caller_error: { label: 'Caller error', color: 'var(--color-caller-error)' },
  ok: { label: 'OK', color: 'var(--color-ok)' },
};

export const ENDINGS: Record<Outcome, string> = {
  ok: 'It returned a result',
  error: 'It failed',
  caller_error: 'It was refused for the caller’s mistake, such as an unknown tool or bad arguments',
  timeout: 'The server’s deadline cut it off',
  client_timeout: 'The caller’s deadline cut it off',
  cancelled: 'The caller cancelled it',
  disconnected: 'The caller went away',
  rejected: 'An open circuit or a gateway’s rate limit refused it',
  lost: 'Its process died',
};

export const STACKED_OUTCOMES = Object.keys(OUTCOME_STYLES) as Outcome[];

export function Swatch({ color }: { color: string | undefined }): ReactNode {
  return (
    color && (
      <span aria-hidden className="mr-1.5 inline-block size-2 rounded-xs" style={{ background: color }} />
    )
  );
}

export function OutcomeMark({ outcome }: { outcome: Outcome }): ReactNode {
  const { label, color } = OUTCOME_STYLES[outcome];
  return (
    <span className={`whitespace-nowrap ${outcome === 'ok' ? 'text-soft' : 'font-medium'}`}>
      <Swatch color={color} />
      {label}
    </span>
  );
}
