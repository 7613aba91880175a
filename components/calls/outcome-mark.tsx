import type { ReactNode } from 'react';
import type { Outcome } from '@/protocol/conventions';
import { Swatch } from '../charts/parts';
import { OUTCOME_STYLES } from '../outcomes';

export function OutcomeMark({ outcome }: { outcome: Outcome }): ReactNode {
  const { label, color } = OUTCOME_STYLES[outcome];
  return (
    <span className={`whitespace-nowrap ${outcome === 'ok' ? 'text-soft' : 'font-medium'}`}>
      <Swatch color={color} />
      {label}
    </span>
  );
}
