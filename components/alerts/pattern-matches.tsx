import type { ReactNode } from 'react';
import type { Routed } from '@/lib/alerts/deliver/route';
import { formatCount, plural } from '@/lib/model/format';
import type { ServerName } from '@/lib/model/names';
import { matches, partsOf } from '@/lib/model/pattern';
import { SLOW_POLL_MS, useLive } from '../api';
import { useFormValues } from './use-form-values';

const MAX_NAMED = 6;

/** Returns nothing until the names have arrived. */
export const useServerNames = (): Routed[] | undefined =>
  useLive<{ servers?: Routed[] }>('/api/v1/server-names', {}, SLOW_POLL_MS).data.servers;

interface Props {
  /** The names of the form's two fields of patterns. */
  fields: { server: string; environment: string };
  /** Whether the form's values take in a server. */
  takes: (values: Record<string, string>, server: Routed) => boolean;
}

function describe(taken: readonly ServerName[], all: readonly ServerName[]): string {
  if (all.length === 0) return 'No server has reported yet, so nothing matches now.';
  if (taken.length === 0) return 'Matches no server now.';
  const hasEnvironments = all.some(({ environment }) => environment !== all[0]!.environment);
  const named = taken
    .slice(0, MAX_NAMED)
    .map(({ name, environment }) => (hasEnvironments ? `${name} (${environment})` : name));
  const more = taken.length > MAX_NAMED ? ` and ${formatCount(taken.length - MAX_NAMED)} more` : '';
  return `Matches ${formatCount(taken.length)} of ${plural(all.length, 'server')} now: ${named.join(', ')}${more}.`;
}

/** Says which servers the patterns in the surrounding form match now, and which of their parts match none. */
export function PatternMatches({ fields, takes }: Props): ReactNode {
  const [ref, values] = useFormValues<HTMLOutputElement>();
  const all = useServerNames();
  const taken = all?.filter((server) => takes(values, server)) ?? [];
  const unusedIn = (field: string, key: keyof ServerName): string[] =>
    partsOf(values[field] ?? '').filter((part) => !all?.some((server) => matches(part, server[key])));
  const unused =
    taken.length > 0
      ? [...unusedIn(fields.server, 'name'), ...unusedIn(fields.environment, 'environment')]
      : [];
  return (
    <output
      ref={ref}
      aria-label="What the patterns match"
      className={`col-span-full -mt-1 min-h-4 text-xs wrap-anywhere ${taken.length > 0 ? 'text-soft' : 'font-medium text-warn'}`}
    >
      {all && describe(taken, all)}
      {unused.length > 0 && (
        <span className="font-medium text-warn"> Nothing is called {unused.join(' or ')}.</span>
      )}
    </output>
  );
}
