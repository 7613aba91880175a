import { type ReactNode, useId } from 'react';
import { matchesServer, type ServerPattern } from '@/lib/alerts/state/server-pattern';
import { Field } from '../form';
import { PatternMatches, useServerNames } from './pattern-matches';
import { PATTERN_HINT, patternIn } from './server-pattern';

type Props = Partial<ServerPattern> & {
  /** An empty server is an error, and does not stand for all of them. */
  required?: boolean;
};

/** The server and environment that a rule or a silence applies to, and what they match now. */
export function PatternFields({ server, environment, required }: Props): ReactNode {
  const list = useId();
  const names = new Set(useServerNames()?.map(({ name }) => name));
  return (
    <>
      <Field
        half
        label="Server"
        name="server"
        {...{ list, required }}
        defaultValue={server}
        placeholder={required ? undefined : '*'}
        hint={PATTERN_HINT}
      />
      <Field
        half
        label="Environment"
        name="environment"
        defaultValue={environment}
        placeholder="*"
        hint="* stands for anything"
      />
      <datalist id={list}>
        {Array.from(names, (name) => (
          <option key={name}>{name}</option>
        ))}
      </datalist>
      <PatternMatches
        fields={{ server: 'server', environment: 'environment' }}
        takes={(values, one) =>
          (!required || !!values.server?.trim()) && matchesServer(patternIn(values), one)
        }
      />
    </>
  );
}
