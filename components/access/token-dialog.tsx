import { type ReactNode, useState } from 'react';
import { covers } from '@/lib/model/binding';
import type { TokenScope } from '@/lib/model/scopes';
import { PatternMatches } from '../alerts/pattern-matches';
import { PATTERN_HINT } from '../alerts/server-pattern';
import { FormDialog } from '../dialog';
import { Field } from '../form';

const SCOPES: Record<TokenScope, string> = {
  ingest: 'Ingest: send spans, and fetch advice',
  read: 'Read: the API, Prometheus and MCP',
  admin: 'Admin: everything',
};

const LIFETIMES = [
  ['', 'Never'],
  ['1', 'In a day'],
  ['7', 'In 7 days'],
  ['30', 'In 30 days'],
  ['90', 'In 90 days'],
  ['365', 'In a year'],
] as const;

const BOUND_TO: Record<string, string> = {
  ingest: 'It can report only on the servers below. For an agent, name the servers that it calls.',
  read: 'With servers or an environment, it can use only the JSON routes that name one: no page, Prometheus or MCP.',
};

export function TokenDialog({ onSubmit }: { onSubmit: (values: object) => Promise<unknown> }): ReactNode {
  const [scope, setScope] = useState('ingest');
  return (
    <FormDialog title="Make a token" submit="Make" onSubmit={onSubmit}>
      <Field label="Name" name="name" required hint="What will use it." />
      <Field
        label="Scope"
        name="scope"
        options={Object.entries(SCOPES)}
        onChange={setScope}
        hint={BOUND_TO[scope]}
      />
      {scope !== 'admin' && (
        <>
          <Field half label="Servers" name="servers" placeholder="*" hint={PATTERN_HINT} />
          <Field half label="Environment" name="environment" placeholder="*" hint="* stands for anything" />
          <PatternMatches
            fields={{ server: 'servers', environment: 'environment' }}
            takes={({ servers, environment }, server) =>
              covers({ servers: servers?.trim() || '*', environment: environment?.trim() || '*' }, server)
            }
          />
        </>
      )}
      <Field label="Expires" name="days" options={LIFETIMES} />
    </FormDialog>
  );
}
