import type { ReactNode } from 'react';
import { plural } from '@/lib/model/format';
import type { IngestCounts } from '@/lib/views/status/describe-status';
import { ConnectPanel } from '../connect/connect-panel';

function IngestProgress({ ignored, accepted, rejected, lastRejection }: IngestCounts): ReactNode {
  if (rejected > 0)
    return `${plural(rejected, 'span')} had to be rejected, most recently because ${lastRejection}.`;
  if (ignored + accepted === 0) return 'Waiting for the first span. This page changes as soon as it arrives.';
  return `${plural(ignored + accepted, 'span')} arrived, but none about an MCP call. The Status page says why.`;
}

export function Welcome({ ingest }: { ingest: IngestCounts }): ReactNode {
  return (
    <ConnectPanel title="Connect your first MCP server">
      <output className="flex items-baseline gap-2 rounded-md bg-hover p-3 wrap-anywhere">
        <span aria-hidden className="size-2 shrink-0 rounded-full bg-link motion-safe:animate-pulse" />
        <IngestProgress {...ingest} />
      </output>
      <p className="text-soft">
        To look around first, run <code>npm run demo -- --port 4319</code>.
      </p>
    </ConnectPanel>
  );
}
