'use client';

import { createContext, type ReactNode, use, useState } from 'react';
import { isolate } from '@/lib/model/direction';
import { describeOverride } from '@/lib/model/override-words';
import type { OverrideList } from '@/lib/views/overrides/list-overrides';
import { useLive } from '../api';
import { Timestamp } from '../clock';
import { Button } from '../controls';
import { useServerWords } from '../environments';
import { Link, serverHref } from '../links';
import { UndoButton } from './undo-button';

export const OVERRIDES_POLL_MS = 1_000;
const SHOWN = 3;
const NONE: OverrideList = { overrides: [], now: '' };
const ACTION = 'shrink-0 px-1 py-2 font-semibold underline underline-offset-2';

const InForce = createContext(NONE);

type ProviderProps = { initial?: OverrideList; children: ReactNode };

export function OverridesProvider({ initial = NONE, children }: ProviderProps): ReactNode {
  return <InForce value={useLive('/api/v1/overrides', initial, OVERRIDES_POLL_MS).data}>{children}</InForce>;
}

/** An override changes what every figure means, so every page shows those in force. Each has its own line, so that Undo is never in doubt. */
export function OverridesBanner(): ReactNode {
  const wordsFor = useServerWords();
  const { overrides } = use(InForce);
  const [isOpen, setOpen] = useState(false);
  if (overrides.length === 0) return null;
  return (
    <aside aria-label="Overrides in force" className="border-b border-line bg-warn-wash text-warn">
      <ul className="mx-auto max-h-60 max-w-360 overflow-y-auto px-3 sm:px-6">
        {(isOpen ? overrides : overrides.slice(0, SHOWN)).map((one, at) => (
          <li key={one.id} className="flex flex-wrap items-center gap-x-2 sm:gap-x-3">
            <Link href={serverHref(one)} className="flex-1 truncate py-2 hover:underline">
              <strong className="font-semibold">Override</strong> on{' '}
              <span className="font-medium">{wordsFor(one)}</span> · {isolate(describeOverride(one))} until{' '}
              <Timestamp at={one.endsAt} />
              {one.instances + one.callers === 0 && ', in force nowhere yet'} · {isolate(one.reason)}
            </Link>
            {at === SHOWN - 1 && overrides.length > SHOWN && (
              <Button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)} className={ACTION}>
                {isOpen ? 'Fewer' : `${overrides.length - SHOWN} more`}
              </Button>
            )}
            <UndoButton id={one.id} className={ACTION} />
          </li>
        ))}
      </ul>
    </aside>
  );
}
