import type { Outcome } from '@/protocol/conventions';

/** In stacking order: what hurts sits on the axis, where it is easiest to compare. */
export const OUTCOME_STYLES: Record<Outcome, { label: string; color: string }> = {
  timeout: { label: 'Timeout', color: 'var(--color-timeout)' },
  client_timeout: { label: 'Client timeout', color: 'var(--color-client-timeout)' },
  error: { label: 'Error', color: 'var(--color-error)' },
  rejected: { label: 'Refused by circuit', color: 'var(--color-rejected)' },
  lost: { label: 'Lost', color: 'var(--color-lost)' },
  disconnected: { label: 'Disconnected', color: 'var(--color-disconnected)' },
  cancelled: { label: 'Cancelled', color: 'var(--color-cancelled)' },
  caller_error: { label: 'Caller error', color: 'var(--color-caller-error)' },
  ok: { label: 'OK', color: 'var(--color-ok)' },
};

export const STACKED_OUTCOMES = Object.keys(OUTCOME_STYLES) as Outcome[];
