'use client';

import { type ReactNode, useState } from 'react';
import type { TokenScope } from '@/lib/model/scopes';
import type { TokenView } from '@/lib/store/access/tokens';
import { Moment } from '../clock';
import { Choice, Field, FormDialog, request } from '../form';
import { Nothing, Section } from '../section';
import { Shell } from '../shell';
import { Snippet } from '../snippet';
import { SLOW_POLL_MS, useLive } from '../use-live';
import { useAccess } from './context';

const API = '/api/v1/tokens';

const SCOPES: Record<TokenScope, string> = {
  ingest: 'Ingest: send spans, and fetch advice',
  read: 'Read: the API, Prometheus and MCP',
  admin: 'Admin: everything',
};

function Row({ id, name, scope, createdAt, usedAt }: TokenView): ReactNode {
  const [isAsking, setAsking] = useState(false);
  return (
    <li className="flex items-center gap-3 border-t border-line px-3 py-2.5 first:border-t-0">
      <div className="min-w-0 flex-1 wrap-anywhere">
        <span className="font-semibold">{name}</span> <span className="tag">{scope}</span>
        <p className="text-xs text-soft">
          Made <Moment at={createdAt} /> ·{' '}
          {usedAt ? (
            <>
              last used <Moment at={usedAt} />
            </>
          ) : (
            'never used'
          )}
        </p>
      </div>
      <button type="button" onClick={() => setAsking(true)} className="button">
        Revoke…
      </button>
      {isAsking && (
        <FormDialog
          title={`Revoke ${name}?`}
          submit="Revoke"
          onClose={() => setAsking(false)}
          onSubmit={() => request('DELETE', `${API}/${id}`)}
        >
          <p className="col-span-full">Whatever uses it is refused from then on, and its spans are lost.</p>
        </FormDialog>
      )}
    </li>
  );
}

export function AccessView({ initial }: { initial: TokenView[] }): ReactNode {
  const live = useLive(API, { tokens: initial }, SLOW_POLL_MS);
  const [isAdding, setAdding] = useState(false);
  const [made, setMade] = useState<TokenView & { token: string }>();
  const { tokens } = live.data;
  return (
    <Shell feeds={[live]}>
      <div className="flex items-center justify-between gap-2">
        <h1 className="text-lg font-semibold">Tokens</h1>
        <button type="button" onClick={() => setAdding(true)} className="button primary">
          Make a token…
        </button>
      </div>
      {useAccess() === 'open' && (
        <p className="text-soft">
          Sign-in is off, so nothing needs a token yet. Those that you make work once it is on.
        </p>
      )}
      {made && tokens.some(({ id }) => id === made.id) && (
        <Section title="Your new token">
          <div className="px-3 pb-3">
            <p className="wrap-anywhere">
              Copy it now: it is never shown again. The shim, the wrapper and the command read it from
              TAILWATCH_TOKEN. Other programs send it as a bearer token.
            </p>
            <Snippet>{made.token}</Snippet>
          </div>
        </Section>
      )}
      <section aria-label="Tokens" className="panel flex flex-col">
        {tokens.length === 0 && (
          <Nothing>There is no token. Make one for each service, so that each can be revoked alone.</Nothing>
        )}
        <ul>
          {tokens.map((token) => (
            <Row key={token.id} {...token} />
          ))}
        </ul>
      </section>
      {isAdding && (
        <FormDialog
          title="Make a token"
          submit="Make"
          onClose={() => setAdding(false)}
          onSubmit={async (values) => setMade(await request('POST', API, values))}
        >
          <Field label="Name" name="name" required hint="What will use it." />
          <Choice label="Scope" name="scope" options={Object.entries(SCOPES)} />
        </FormDialog>
      )}
    </Shell>
  );
}
