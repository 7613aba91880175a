import type { ReactNode } from 'react';
import { plural } from '@/lib/model/format';
import type { IngestCounts } from '@/lib/views/status/describe-status';
import { useInBrowser } from '../clock';
import { useAccess } from '../layout-context';
import { Link } from '../links';
import { ProbeAServer } from '../server/settings-dialog';
import { Snippet } from '../snippet';

const TARBALL = '/downloads/tailwatch-mcp.tgz';
const DEFAULT_ORIGINS = ['http://127.0.0.1:4318', 'http://localhost:4318'];

function IngestProgress({ ignored, accepted, rejected, lastRejection }: IngestCounts): ReactNode {
  if (rejected > 0)
    return `${plural(rejected, 'span')} had to be rejected, most recently because ${lastRejection}.`;
  if (ignored + accepted === 0) return 'Waiting for the first span. This page changes as soon as it arrives.';
  return `${plural(ignored + accepted, 'span')} arrived, but none about an MCP call. The Status page says why.`;
}

export function Welcome({ ingest }: { ingest: IngestCounts }): ReactNode {
  const origin = useInBrowser() ? location.origin : DEFAULT_ORIGINS[0]!;
  const needsToken = useAccess() !== 'open';
  const curl = needsToken ? 'curl -fO -H "Authorization: Bearer $TAILWATCH_TOKEN"' : 'curl -O';
  const options = DEFAULT_ORIGINS.includes(origin) ? '' : `, { endpoint: '${origin}' }`;
  return (
    <section className="panel mx-auto flex w-full max-w-2xl flex-col gap-5 p-4 sm:mt-6 sm:p-7">
      <div>
        <h1 className="text-xl font-semibold">Connect your first MCP server</h1>
        <p className="mt-1 text-soft">One line shows its timeouts, latency and running calls here.</p>
      </div>
      <ol className="flex list-inside list-decimal flex-col gap-5 marker:text-soft">
        {needsToken && (
          <li>
            <Link href="/access" className="link">
              Make an ingest token
            </Link>
            , and set it as <code>TAILWATCH_TOKEN</code> for the server.
          </li>
        )}
        <li>
          In the server’s project, install{' '}
          <a href={TARBALL} download className="link">
            the shim’s tarball
          </a>
          .<Snippet>{`${curl} ${origin}${TARBALL}\nnpm install ./tailwatch-mcp.tgz`}</Snippet>
        </li>
        <li>
          Instrument the server, on either SDK line. It only observes until you set a deadline or a breaker.
          <Snippet>{`import { instrument } from 'tailwatch-mcp';\n\ninstrument(server${options});`}</Snippet>
        </li>
        <li>Restart the server and call a tool.</li>
      </ol>
      <output className="flex items-baseline gap-2 rounded-md bg-hover p-3 wrap-anywhere">
        <span aria-hidden className="size-2 shrink-0 rounded-full bg-link motion-safe:animate-pulse" />
        <IngestProgress {...ingest} />
      </output>
      <p className="wrap-anywhere text-soft">
        For a stdio server in any language, put <code>tailwatch-mcp wrap --</code> before its command. Already
        emitting OpenTelemetry’s MCP spans? Export them over OTLP/HTTP to <code>{origin}/v1/traces</code>. To
        look around first, run <code>npm run demo -- --port 4319</code>.
      </p>
      <div className="flex flex-wrap items-center gap-x-3 gap-y-2">
        <ProbeAServer />
        <span className="text-soft">Watch the uptime of an HTTP server, with no change to it.</span>
      </div>
    </section>
  );
}
