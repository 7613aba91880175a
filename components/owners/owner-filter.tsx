import type { ReactNode } from 'react';
import { NO_OWNER } from '@/lib/model/owners';
import { Select } from '../controls';
import { useUrl } from '../use-url';

/** Sets `owner` in the URL. It shows only once some server has an owner. */
export function OwnerFilter({ owners }: { owners: readonly (string | null)[] }): ReactNode {
  const url = useUrl();
  const chosen = url.get('owner')?.trim();
  // Owners that differ only in letter case are one, as they are to a pattern.
  const named = new Map(
    [chosen, ...owners].flatMap((one) => (one && one !== NO_OWNER ? [[one.toLowerCase(), one]] : [])),
  );
  if (named.size === 0 && !chosen) return null;
  const options = [...named.values()]
    .toSorted((a, b) => a.localeCompare(b))
    .map((one) => [one, one] as const);
  return (
    <Select
      aria-label="Owner"
      value={named.get(chosen?.toLowerCase() ?? '') ?? chosen ?? ''}
      options={[['', 'All owners'], ...options, [NO_OWNER, 'No owner']]}
      onChange={(owner) => url.set({ owner })}
      className="max-w-44"
    />
  );
}
