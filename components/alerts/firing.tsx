'use client';

import { createContext, type ReactNode, use, useMemo } from 'react';
import type { AlertList, AlertView } from '@/lib/alerts/list-alerts';
import { isolate } from '@/lib/model/direction';
import { plural } from '@/lib/model/format';
import { useLive } from '../api';
import { Timestamp } from '../clock';
import { useServerWords } from '../environments';
import { Link } from '../links';

const POLL_MS = 1_500;
const NONE: AlertList = {
  alerts: [],
  channels: 1,
  failingChannels: [],
  configProblem: null,
  from: '',
  to: '',
  now: '',
};

const Firing = createContext({ list: NONE, isCurrent: false });

const useFiring = (): AlertList => use(Firing).list;

type ProviderProps = { initial?: AlertList; children: ReactNode };

export function FiringProvider({ initial = NONE, children }: ProviderProps): ReactNode {
  const { data: list, failure } = useLive('/api/v1/alerts?state=firing', initial, POLL_MS);
  const value = useMemo(() => ({ list, isCurrent: list !== NONE && !failure }), [list, failure]);
  return <Firing value={value}>{children}</Firing>;
}

const isHandled = ({ acknowledgedAt, silencedUntil }: AlertView): boolean =>
  acknowledgedAt !== null || silencedUntil !== null;

type BannerProps = { environment?: string; listsAlerts?: boolean; except?: string };

const LINE = 'mx-auto flex h-9 max-w-360 items-center gap-3 px-3 sm:px-6';

/** The banner takes one line whether many alerts are firing or none, so that the page below holds still. */
export function FiringBanner({ environment, listsAlerts, except }: BannerProps): ReactNode {
  const wordsFor = useServerWords();
  const isHere = (alert: AlertView): boolean => alert.environment === (environment ?? alert.environment);
  const { list: firing, isCurrent } = use(Firing);
  const alerts = firing.alerts
    .filter((alert) => alert.id !== except && !(listsAlerts && isHere(alert)))
    .toSorted((a, b) => Number(isHere(b)) - Number(isHere(a)));
  const first = alerts.find((alert) => !isHandled(alert)) ?? alerts[0];
  // A page that lists every alert never has any for the banner.
  if (listsAlerts && !environment) return null;
  // This is said only while it is known, since an old answer would be a false all-clear.
  const quiet = listsAlerts
    ? 'No alert is firing in another environment'
    : `No ${firing.alerts.length > 0 ? 'other ' : ''}alert is firing`;
  if (!first)
    return (
      <div className="border-b border-line text-xs text-soft">
        <p className={LINE}>{isCurrent && <span className="truncate">{quiet}</span>}</p>
      </div>
    );
  const isUnhandled = !isHandled(first);
  const tone = !isUnhandled
    ? 'bg-hover text-soft'
    : first.severity === 'critical'
      ? 'bg-bad-wash text-bad'
      : 'bg-warn-wash text-warn';
  return (
    <aside aria-label="Firing alerts" className={`border-b border-line ${tone}`}>
      <div className={LINE}>
        <Link href="/alerts" className="truncate py-2 font-semibold underline underline-offset-2">
          {plural(alerts.length, except ? 'other alert' : 'alert')} firing
          {!alerts.some(isHere) && ' elsewhere'}
          {!isUnhandled && ', all seen'}
        </Link>
        <Link href={`/alerts/${first.id}`} className="flex-1 truncate py-2 hover:underline">
          <span className="font-medium">{wordsFor(first)}</span> · {isolate(first.summary)}
        </Link>
      </div>
    </aside>
  );
}

/** A channel that fails cannot say so itself, so every page does. */
export function FailingChannelBanner(): ReactNode {
  const failing = useFiring().failingChannels;
  const [first] = failing;
  if (!first) return null;
  return (
    <aside aria-label="Failing channels" className="border-b border-line bg-bad-wash text-bad">
      <Link href="/alerts/channels" className={LINE}>
        <span className="truncate font-semibold underline underline-offset-2">
          {plural(failing.length, 'channel')} failing
        </span>
        <span className="flex-1 truncate">
          <span className="font-medium">{first.name}</span> · {isolate(first.reason)}
        </span>
      </Link>
    </aside>
  );
}

export function ConfigProblemBanner(): ReactNode {
  const problem = useFiring().configProblem;
  if (!problem) return null;
  return (
    <aside aria-label="Configuration file" className="border-b border-line bg-warn-wash text-warn">
      <p className="mx-auto max-w-360 px-3 py-2 wrap-anywhere sm:px-6">
        <strong className="font-semibold">
          The configuration file has been broken since <Timestamp at={problem.since} />, so its last good
          settings stay in force.
        </strong>{' '}
        {problem.reason}. Tailwatch would not start with it.
      </p>
    </aside>
  );
}

export function NoChannelWarning({ withLink = true }: { withLink?: boolean }): ReactNode {
  if (useFiring().channels > 0) return null;
  return (
    <p className="rounded-lg border border-line bg-warn-wash px-3 py-2 text-warn">
      <strong className="font-semibold">No channel is set, so alerts page no one.</strong>{' '}
      {withLink && (
        <Link href="/alerts/channels" className="whitespace-nowrap underline underline-offset-2">
          Add a channel
        </Link>
      )}
    </p>
  );
}
