import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatCount, formatDuration, formatRate, plural } from '@/lib/model/format';
import type { Probe, ProbeReport } from '@/lib/views/server/describe-probe';
import { request } from '../api';
import { Badge, type Tone } from '../badges';
import { Legend } from '../charts/legend';
import type { TimeChartData } from '../charts/time-chart';
import { Timestamp } from '../clock';
import { ConfirmButton, DialogButton } from '../dialog';
import { useServerWords } from '../environments';
import { serverApi, type ServerRef } from '../links';
import { Section } from '../section';
import { SettingsDialog } from '../server/settings-dialog';
import { PROBE_COLORS, ProbeChart } from './probe-chart';

function describeState({ state, failures, lastMs }: Probe): [Tone, string] {
  if (state === 'failing')
    return failures > 1 ? ['bad', `${formatCount(failures)} failed in a row`] : ['warn', 'Failed once'];
  if (state === 'passing') return ['quiet', `Passed in ${formatDuration(lastMs ?? 0)}`];
  return ['quiet', state === 'paused' ? 'Paused while retired' : 'Waiting for a result'];
}

function Standing({ probe }: { probe: Probe }): ReactNode {
  const { everyMs, tool, source, state, lastFailure } = probe;
  const [tone, words] = describeState(probe);
  return (
    <div className="min-w-0 flex-1 basis-72 wrap-anywhere">
      <p className="flex flex-wrap items-center gap-x-2">
        {tone === 'quiet' ? <span className="font-medium">{words}</span> : <Badge tone={tone}>{words}</Badge>}
        <span className="text-xs text-soft">
          {tool ? `Lists the tools and calls ${tool}` : 'Lists the tools'} every {formatDuration(everyMs)}
        </span>
        {source === 'file' && <span className="tag">from the file</span>}
      </p>
      {lastFailure && (
        <p className={`mt-0.5 ${state === 'failing' ? '' : 'text-xs text-soft'}`}>
          Last failure, <Timestamp at={lastFailure.at} seconds />: {isolate(lastFailure.reason)}.
        </p>
      )}
    </div>
  );
}

function Totals({ uptime, passed, failed, meanMs }: ProbeReport): ReactNode {
  if (uptime === null) return null;
  const counts = `${formatRate(uptime)} of ${plural(passed + failed, 'probe')}`;
  const entries = [
    { label: 'Passed', color: PROBE_COLORS.passed, value: counts },
    { label: 'Failed', color: PROBE_COLORS.failed, value: failed > 0 && formatCount(failed) },
    { label: 'Mean latency', color: PROBE_COLORS.latency, value: meanMs !== null && formatDuration(meanMs) },
  ];
  return <Legend entries={entries.filter(({ value }) => value)} />;
}

interface Props extends TimeChartData {
  of: ServerRef;
  report: ProbeReport;
  /** Only its probe keeps the server in the fleet. */
  isOnlyProbed: boolean;
}

export function ProbePanel({ of, report, isOnlyProbed, ...chartData }: Props): ReactNode {
  const router = useRouter();
  const wordsFor = useServerWords();
  const { probe, uptime } = report;
  if (!probe && uptime === null) return null;
  const remove = async (): Promise<void> => {
    await request('PUT', serverApi(of, '/settings'), { probe: null });
    if (isOnlyProbed) router.push('/');
  };
  return (
    <Section title="Probes" aside={<Totals {...report} />}>
      <div className="flex flex-wrap items-center gap-2 px-3 pb-2">
        {probe ? <Standing probe={probe} /> : <p className="text-soft">The probe has been removed.</p>}
        {probe?.source === 'browser' && (
          <>
            <DialogButton label="Edit…">
              <SettingsDialog of={of} probe={probe} />
            </DialogButton>
            <ConfirmButton verb="Remove" subject={`the probe of ${wordsFor(of)}`} action={remove}>
              An alert about its failures ends, though the server may still be down.
              {isOnlyProbed && ' The server has never reported, so it leaves the fleet.'}
            </ConfirmButton>
          </>
        )}
      </div>
      {uptime !== null && <ProbeChart {...chartData} report={report} />}
    </Section>
  );
}
