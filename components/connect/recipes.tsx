import type { ReactNode } from 'react';
import { useInBrowser } from '../clock';
import { useAccess, useHasRole } from '../layout-context';
import { Link } from '../links';
import { Snippet } from '../snippet';
import { Choice, useChoice } from './choice';
import {
  type Destination,
  exporterVariables,
  FRAMEWORKS,
  hostEntry,
  install,
  instrumentAgent,
  instrumentServer,
  proxyCommand,
  TARBALL,
} from './snippets';

const DEFAULT_ORIGIN = 'http://127.0.0.1:4318';

type Steps = { to: Destination };

function Install({ to, where }: Steps & { where: 'project' | 'global' }): ReactNode {
  return (
    <li>
      {where === 'project' ? 'In its project, install ' : 'On its machine, with Node 20 or later, install '}
      <a href={TARBALL} download className="link">
        the shim’s tarball
      </a>
      .<Snippet>{install(to, where)}</Snippet>
    </li>
  );
}

function TypeScriptServer({ to }: Steps): ReactNode {
  return (
    <>
      <Install to={to} where="project" />
      <li>
        Instrument the server, on either SDK line. It only observes until you set a deadline or a breaker.
        <Snippet>{instrumentServer(to)}</Snippet>
        <Note>
          With <code>mcp-handler</code>, do so in the function that registers your tools, and add{' '}
          <code>ephemeral: true</code>. With <code>fastmcp</code>, choose a stdio command or an HTTP server
          above.
        </Note>
      </li>
      <li>
        Restart the server and call a tool.
        {to.needsToken && (
          <>
            {' '}
            If a host starts it, put the token in <code>env</code> in the host’s configuration.
          </>
        )}
      </li>
    </>
  );
}

function StdioCommand({ to }: Steps): ReactNode {
  return (
    <>
      <Install to={to} where="global" />
      <li>
        In the host’s entry for the server, put the wrapper before its command, which is{' '}
        <code>python server.py</code> here. The server can be in any language.
        <Snippet>{hostEntry(to)}</Snippet>
      </li>
      <li>Restart the host and call a tool.</li>
    </>
  );
}

function HttpServer({ to }: Steps): ReactNode {
  return (
    <>
      <Install to={to} where="global" />
      <li>
        Start the proxy in front of the server, which is on port 8080 here. The server can be in any language.
        <Snippet>{proxyCommand(to)}</Snippet>
      </li>
      <li>Send its callers to port 8000, with the same path, and call a tool.</li>
    </>
  );
}

function OwnSpans({ to }: Steps): ReactNode {
  return (
    <>
      <li>
        If the server or its gateway already makes OpenTelemetry spans of MCP calls, export them here.
        <Snippet>{exporterVariables(to)}</Snippet>
        <Note>Spans alone show no running calls or circuits, and may not show a caller’s timeout.</Note>
      </li>
      <li>Restart it and call a tool.</li>
    </>
  );
}

function Agent({ to }: Steps): ReactNode {
  const framework = useChoice('framework', FRAMEWORKS);
  return (
    <>
      <Install to={to} where="project" />
      <li>
        Instrument each of its clients, with your own name and URL. It only observes until you add{' '}
        <code>timeoutMs</code> or <code>breaker</code> to <code>guard</code>.
        <Snippet>{instrumentAgent(to, framework)}</Snippet>
        <Note>
          For a stdio server, choose a stdio command above, and add <code>--agent NAME</code> after{' '}
          <code>wrap</code>.
        </Note>
      </li>
      <li>Run the agent until it calls a tool.</li>
    </>
  );
}

function Note({ children }: { children: ReactNode }): ReactNode {
  return <p className="mt-2 text-soft">{children}</p>;
}

const RECIPES = {
  typescript: { label: 'A TypeScript server', Steps: TypeScriptServer },
  stdio: { label: 'A stdio command', Steps: StdioCommand },
  http: { label: 'An HTTP server', Steps: HttpServer },
  spans: { label: 'My own spans', Steps: OwnSpans },
  agent: { label: 'An agent', Steps: Agent },
};

/** Asks what the user has, and gives that one recipe. */
export function Recipes(): ReactNode {
  const to = {
    origin: useInBrowser() ? location.origin : DEFAULT_ORIGIN,
    needsToken: useAccess() !== 'open',
  };
  const have = useChoice('have', RECIPES);
  const { label, Steps } = RECIPES[have];
  const isAdmin = useHasRole('admin');
  return (
    <>
      <Choice question="What do you have?" param="have" options={RECIPES} />
      {have === 'agent' && <Choice question="What is it built on?" param="framework" options={FRAMEWORKS} />}
      <ol aria-label={label} className="flex list-inside list-decimal flex-col gap-5 marker:text-soft">
        {to.needsToken && (
          <li>
            {isAdmin ? (
              <Link href="/access" className="link">
                Make an ingest token
              </Link>
            ) : (
              'Ask an admin for an ingest token'
            )}
            , and set it in the shell where you take the next steps.
            <Snippet>export TAILWATCH_TOKEN=YOUR_TOKEN</Snippet>
          </li>
        )}
        <Steps to={to} />
      </ol>
    </>
  );
}
