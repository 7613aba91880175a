import type { ReactNode } from 'react';
import type { Verdict } from '@/lib/advice/advice-schema';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import { headlineOf, periodOf } from '@/lib/advice/words';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import { NoData } from '../figures';
import { Link, tuningHref } from '../links';

const STYLES: Record<Verdict, string> = {
  insufficient_data: 'text-soft',
  not_visible: 'text-soft',
  provisional: '',
  set: 'font-semibold',
  raise: 'font-semibold text-warn',
  lower: 'font-semibold',
  keep: '',
  hangs: 'font-semibold text-bad',
  over_budget: 'font-semibold text-bad',
};

export function Headline({ advice }: { advice: ToolAdvice }): ReactNode {
  return <span className={STYLES[advice.verdict]}>{headlineOf(advice)}</span>;
}

export interface AdviceTableProps {
  detail: ServerDetail;
  advice: readonly ToolAdvice[];
}

export function Advice({ advice, now }: { advice: ToolAdvice | undefined; now: string }): ReactNode {
  if (!advice) return <NoData />;
  return (
    <>
      <Link
        href={tuningHref(advice)}
        className="underline decoration-line underline-offset-4 hover:decoration-current"
      >
        <Headline advice={advice} />
      </Link>{' '}
      <span className="block text-xs text-soft">
        {advice.reason} {periodOf(advice, now)}
      </span>
    </>
  );
}
