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
