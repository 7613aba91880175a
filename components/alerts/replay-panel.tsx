import { type ReactNode, useState } from 'react';
import type { Replay } from '@/lib/alerts/replay';
import { matchesServer } from '@/lib/alerts/state/server-pattern';
import { isolate } from '@/lib/model/direction';
import { formatAge, plural } from '@/lib/model/format';
import type { ServerName } from '@/lib/model/names';
import { request } from '../api';
import { Timestamp } from '../clock';
import { Button } from '../controls';
import { Field, useAction } from '../form';
import { useServerNames } from './pattern-matches';
import { describeServers, patternIn } from './server-pattern';
import { useFormValues } from './use-form-values';

type ResultProps = { replay: Replay; server: string; isOff: boolean };

function ReplayResult({ replay, server, isOff }: ResultProps): ReactNode {
  const { alerts, replayable, overruledBy } = replay;
  if (!replayable) return <p>This rule looks at live state, which is not kept, so it cannot be replayed.</p>;
  const [from, to] = [Date.parse(replay.from), Date.parse(replay.to)];
  const share = (time: string): number => (100 * (Date.parse(time) - from)) / (to - from);
  return (
    <>
      <p className="font-medium wrap-anywhere">
        On {server} it would have fired {alerts.length === 0 ? 'no alert' : plural(alerts.length, 'alert')} in
        the last week{isOff && alerts.length === 0 && ', since its state is Off'}.
      </p>
      {overruledBy && (
        <p className="text-warn wrap-anywhere">
          There, the setting for {describeServers(overruledBy)} wins over this one.
        </p>
      )}
      <div aria-hidden className="relative mr-1 h-3 rounded-sm bg-line">
        {alerts.map(({ firedAt, resolvedAt }) => (
          <span
            key={firedAt}
            className="absolute inset-y-0 min-w-1 rounded-sm bg-timeout"
            style={{
              left: `${share(firedAt)}%`,
              width: `${share(resolvedAt ?? replay.to) - share(firedAt)}%`,
            }}
          />
        ))}
      </div>
      <ul className="max-h-32 overflow-y-auto text-xs empty:hidden">
        {alerts.toReversed().map(({ firedAt, resolvedAt, summary }) => (
          <li key={firedAt} className="py-0.5 wrap-anywhere">
            <span className="text-soft">
              <Timestamp at={firedAt} />,{' '}
              {resolvedAt ? `for ${formatAge(Date.parse(resolvedAt) - Date.parse(firedAt))}` : 'still firing'}{' '}
              ·
            </span>{' '}
            {isolate(summary)}
          </li>
        ))}
      </ul>
      <p className="text-xs text-soft">
        Replayed by the minute
        {replay.byMinuteFrom > replay.from && (
          <>
            {' '}
            since <Timestamp at={replay.byMinuteFrom} />, and by the hour before that
          </>
        )}
        . A spike that is much shorter than a step can hide.
      </p>
    </>
  );
}

interface Props {
  replaces?: string;
  /** Throws if the draft could not be saved. */
  check: (draft: Record<string, string>) => void;
}

const labelOf = ({ name, environment }: ServerName): string => `${name} (${environment})`;

/** Tries the rule in the surrounding form on one server's last week. */
export function ReplayPanel({ replaces = '', check }: Props): ReactNode {
  const servers = useServerNames() ?? [];
  const [chosen, setChosen] = useState('');
  const [ref, draft] = useFormValues<HTMLDivElement>();
  const [done, setDone] = useState<{ replay: Replay; server: string }>();
  // A result or an error is about the draft that was tried, and leaves the screen with it.
  const [tried, setTried] = useState<object>();
  const { run, busy, error } = useAction();
  const replay = async (): Promise<void> => {
    setDone(undefined);
    setTried(draft);
    check(draft);
    const server = servers.find((one) =>
      chosen ? labelOf(one) === chosen : matchesServer(patternIn(draft), one),
    );
    if (!server) throw new Error('no server that has reported fits this pattern');
    const query = new URLSearchParams({ server: server.name, environment: server.environment, replaces });
    setDone({
      replay: await request<Replay>('POST', `/api/v1/rules/replay?${query.toString()}`, draft),
      server: server.name,
    });
  };
  const options = servers.map(labelOf).map((label) => [label, label] as const);
  return (
    <div ref={ref} className="col-span-full flex flex-col gap-2 rounded-md border border-line bg-page p-3">
      <div className="grid grid-cols-[1fr_auto] items-end gap-2">
        <Field half label="Try it on" options={[['', 'First match'], ...options]} onChange={setChosen} />
        <Button aria-busy={busy} onClick={() => run(replay)}>
          Replay last week
        </Button>
      </div>
      {tried === draft && error}
      <output className="flex flex-col gap-2 empty:hidden">
        {tried === draft && done && <ReplayResult {...done} isOff={draft.enabled === 'false'} />}
      </output>
    </div>
  );
}
