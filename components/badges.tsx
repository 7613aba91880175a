import type { ReactNode } from 'react';
import type { Severity } from '@/lib/alerts/detect/severity';
import type { ToolCircuits } from '@/lib/store/live/circuits';
import type { StatusKind } from '@/lib/views/fleet/status';

const TONES = {
  bad: 'bg-bad-wash font-medium text-bad',
  warn: 'bg-warn-wash font-medium text-warn',
  quiet: 'text-soft',
} as const;
export type Tone = keyof typeof TONES;

const BELL = <path d="M2 8.8h8C9 7.8 9 6.5 9 5a3 3 0 00-6 0c0 1.5 0 2.8-1 3.8zM5.2 10.8h1.6" />;

/** Each state has a shape and a word, so that colour never stands alone. */
const STATUSES: Record<StatusKind, { label: string; tone: Tone; shape: ReactNode }> = {
  circuit_open: { label: 'Circuit open', tone: 'bad', shape: <path d="M.5 9h3L9 3.5M8.5 9h3" /> },
  stuck: { label: 'Stuck', tone: 'bad', shape: <path d="M4 2.5v7M8 2.5v7" strokeWidth="2.2" /> },
  failing: { label: 'Failing', tone: 'bad', shape: <path d="M6 2l4.3 7.8H1.7z" fill="currentColor" /> },
  silent: {
    label: 'Silent',
    tone: 'warn',
    shape: <path d="M10.5 6a4.5 4.5 0 11-9 0 4.5 4.5 0 019 0zM3 9l6-6" />,
  },
  slow: {
    label: 'Slow',
    tone: 'warn',
    shape: <path d="M10.5 6a4.5 4.5 0 11-9 0 4.5 4.5 0 019 0zM6 3.8V6h2" />,
  },
  alerting: { label: 'Alerting', tone: 'warn', shape: BELL },
  unverified: {
    label: 'Unverified',
    tone: 'quiet',
    shape: <path d="M3.8 4a2.2 2.2 0 114 1.3C7 6 6 6.2 6 7.6M6 10.2v.1" />,
  },
  healthy: { label: 'Healthy', tone: 'quiet', shape: <path d="M2 6.5L4.8 9 10 3" className="stroke-good" /> },
  idle: { label: 'Idle', tone: 'quiet', shape: <path d="M2.5 6h7" /> },
};

export const needsAttention = (kind: StatusKind): boolean => STATUSES[kind].tone !== 'quiet';

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return (
    <span
      className={`inline-flex h-5 items-center gap-1.5 rounded px-1.5 text-xs whitespace-nowrap ${TONES[tone]}`}
    >
      {children}
    </span>
  );
}

function Icon({ children }: { children: ReactNode }): ReactNode {
  return (
    <svg
      aria-hidden
      viewBox="0 0 12 12"
      fill="none"
      strokeWidth="1.5"
      strokeLinecap="round"
      strokeLinejoin="round"
      className="size-3 stroke-current"
    >
      {children}
    </svg>
  );
}

export function StatusBadge({ kind }: { kind: StatusKind }): ReactNode {
  const { label, tone, shape } = STATUSES[kind];
  return (
    <Badge tone={tone}>
      <Icon>{shape}</Icon>
      {label}
    </Badge>
  );
}

export function AlertMark({ severity }: { severity: Severity }): ReactNode {
  return (
    <span
      className={`inline-flex items-center gap-1 self-center text-xs font-medium ${severity === 'critical' ? 'text-bad' : 'text-warn'}`}
    >
      <Icon>{BELL}</Icon>
      Alert
    </span>
  );
}

export const CIRCUIT_TEXT: Record<ToolCircuits['state'], string> = {
  open: 'font-medium text-bad',
  half_open: 'font-medium text-warn',
  unknown: 'text-warn',
  closed: 'text-soft',
};
