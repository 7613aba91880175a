'use client';

import { type ReactNode, useState } from 'react';
import { describeBinding, isBound } from '@/lib/model/binding';
import type { SignedIn } from '@/lib/store/access/sessions';
import type { TokenView } from '@/lib/store/access/tokens';
import { request, SLOW_POLL_MS, useLive } from '../api';
import { TimeNote, Timestamp } from '../clock';
import { ConfirmButton, DialogButton } from '../dialog';
import { useAccess } from '../layout-context';
import { Panel, Section } from '../section';
import { Shell } from '../shell';
import { Snippet } from '../snippet';
import { People } from './people';
import { TokenDialog } from './token-dialog';

const API = '/api/v1/tokens';

function Row({ now, ...token }: TokenView & { now: number }): ReactNode {
  const { id, name, scope, createdAt, usedAt, expiresAt } = token;
  const hasExpired = expiresAt !== null && Date.parse(expiresAt) <= now;
  return (
    <li className="flex items-center gap-3 list-row">
      <div className="min-w-0 flex-1 wrap-anywhere">
        <span className="font-semibold">{name}</span> <span className="tag">{scope}</span>
        {hasExpired && <span className="tag ml-1 text-warn">expired</span>}
        {isBound(token) && <p className="text-xs">Only for {describeBinding(token)}</p>}
        <p className="text-xs text-soft">
          Made <Timestamp at={createdAt} />
          {usedAt ? <TimeNote label="last used" at={usedAt} /> : ' · never used'}
          <TimeNote label={hasExpired ? 'expired' : 'expires'} at={expiresAt} />
        </p>
      </div>
      <ConfirmButton verb="Revoke" subject={name} action={() => request('DELETE', `${API}/${id}`)}>
        Whatever uses it is refused from then on, and its spans are lost.
      </ConfirmButton>
    </li>
  );
}

export function AccessView({ initial }: { initial: { tokens: TokenView[]; people: SignedIn[] } }): ReactNode {
  const live = useLive(API, { tokens: initial.tokens }, SLOW_POLL_MS);
  const [made, setMade] = useState<TokenView & { token: string }>();
  const { tokens } = live.data;
  const isOpen = useAccess() === 'open';
  return (
    <Shell feeds={[live]}>
      <div className="flex items-center justify-between gap-2">
        <h1 className="text-lg font-semibold">Tokens</h1>
        <DialogButton label="Make a token…" className="button primary">
          <TokenDialog onSubmit={async (values) => setMade(await request('POST', API, values))} />
        </DialogButton>
      </div>
      {isOpen && (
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
      <Panel
        aria-label="Tokens"
        empty={
          tokens.length === 0 &&
          'There is no token. Make one for each service, so that each can be revoked alone.'
        }
      >
        <ul>
          {tokens.map((token) => (
            <Row key={token.id} {...token} now={live.updatedAt} />
          ))}
        </ul>
      </Panel>
      {!isOpen && <People initial={initial.people} />}
    </Shell>
  );
}
