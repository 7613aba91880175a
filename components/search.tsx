import { useRouter } from 'next/navigation';
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from 'react';
import type { Match } from '@/lib/views/fleet/search';
import { SLOW_POLL_MS, useLive } from './api';
import { Button } from './controls';
import { VERBATIM_INPUT } from './form';
import { callsHref, clientsHref, type Params, serverHref, toolHref, toQuery } from './links';

interface Option {
  href: string;
  name: string;
  where: string;
}

function optionOf(match: Match, scope: Params): Option {
  const { kind, name, server, environment } = match;
  const place = `in ${environment}${match.retired ? ', retired' : ''}`;
  if (kind === 'server') return { href: serverHref(match, scope), name, where: `server ${place}` };
  if (kind === 'client')
    return { href: clientsHref({ ...scope, client: name, environment }), name, where: `client ${place}` };
  return {
    href:
      kind === 'tool'
        ? toolHref({ ...match, tool: name }, scope)
        : serverHref(match, { ...scope, job: name }),
    name,
    where: `${kind} of ${server} ${place}`,
  };
}

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };

/** Searches the page's environment, and the others only if it has no match. */
function useMatches(q: string, environment?: string): { matches?: Match[]; loading: boolean; note?: string } {
  const address = (within?: string): string => `/api/v1/search${toQuery({ q, environment: within })}`;
  const here = useLive<{ matches?: Match[] }>(address(environment), {}, SLOW_POLL_MS);
  const hasNone = here.data.matches?.length === 0;
  const wider = useLive<typeof here.data>(address(hasNone ? undefined : environment), {}, SLOW_POLL_MS);
  const { data, failure, loading } = hasNone ? wider : here;
  const where = hasNone
    ? `Nothing in ${environment} has that name. These are in other environments.`
    : `Only ${environment} is searched. To look in another environment, add its name.`;
  return {
    matches: data.matches,
    loading: loading || here.loading,
    note: failure ?? (data.matches?.length === 0 ? 'Nothing has that name.' : environment && where),
  };
}

function SearchDialog({ scope, onClose }: { scope: Params; onClose: () => void }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const router = useRouter();
  const id = useId();
  const [text, setText] = useState('');
  const [at, setAt] = useState(0);
  // The user can press Enter before the results arrive, so the choice waits for them.
  const [isChosen, setChosen] = useState(false);
  const q = text.trim();
  const found = useMatches(q, scope.environment);
  const isTrace = /^[\da-f]{32}$/i.test(q);
  const options = isTrace
    ? [{ href: callsHref({ trace: q }), name: q, where: 'the calls of this trace' }]
    : found.matches?.map((match) => optionOf(match, scope));
  const destination = isChosen && !found.loading ? options?.[at]?.href : undefined;

  useEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    document.getElementById(id + at)?.scrollIntoView({ block: 'nearest' });
  }, [id, at]);
  useEffect(() => {
    if (!destination) return;
    router.push(destination);
    dialog.current?.close();
  }, [destination, router]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const step = STEPS[event.key];
    if (event.nativeEvent.isComposing || (!step && event.key !== 'Enter')) return;
    event.preventDefault();
    if (!step) setChosen(true);
    else if (options?.length) setAt((at + step + options.length) % options.length);
  };

  /* oxlint-disable jsx-a11y/prefer-tag-over-role -- a native list cannot follow what is typed */
  return (
    <dialog
      ref={dialog}
      aria-label="Search"
      closedby="any"
      onClose={onClose}
      className="panel mx-auto mt-[8vh] w-xl max-w-[calc(100vw-1rem)] text-ink backdrop:bg-black/50"
    >
      <input
        role="combobox"
        aria-label="Search"
        aria-expanded
        aria-controls={id}
        aria-activedescendant={options?.[at] && id + at}
        placeholder="A server, a tool, a job, a client or a trace id"
        {...VERBATIM_INPUT}
        maxLength={200}
        value={text}
        onChange={({ target }) => {
          setText(target.value);
          setAt(0);
          setChosen(false);
        }}
        onKeyDown={onKeyDown}
        className="h-12 w-full border-b border-line px-4 text-base outline-none placeholder:text-soft"
      />
      <div id={id} role="listbox" aria-label="Matches" className="p-1 empty:hidden">
        {options?.map(({ href, name, where }, index) => (
          <a
            key={href}
            id={id + index}
            href={href}
            role="option"
            aria-selected={index === at}
            tabIndex={-1}
            className="flex flex-wrap items-baseline gap-x-3 rounded px-3 py-2 hover:bg-hover aria-selected:bg-hover"
          >
            <span className="truncate font-medium">{name}</span>{' '}
            <span className="ml-auto truncate text-xs text-soft">{where}</span>
          </a>
        ))}
      </div>
      <output className="block px-4 py-3 text-soft empty:hidden">{!isTrace && found.note}</output>
    </dialog>
  );
}

/** `scope` is the page's environment and time range, which a match's link keeps. */
export function Search({ scope }: { scope: Params }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  useEffect(() => {
    const listener = (event: globalThis.KeyboardEvent): void => {
      const isTyping = (event.target as Element).closest('input, textarea, select, dialog');
      if (event.ctrlKey || event.metaKey ? event.key !== 'k' : event.key !== '/' || isTyping) return;
      event.preventDefault();
      setOpen(true);
    };
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, []);
  return (
    <>
      <Button
        aria-keyshortcuts="/ Control+K Meta+K"
        onClick={() => setOpen(true)}
        className="flex h-7 items-center gap-4 rounded-md border border-line px-2 text-xs text-soft hover:text-ink"
      >
        Search
        <kbd aria-hidden className="font-sans max-lg:hidden">
          /
        </kbd>
      </Button>
      {isOpen && <SearchDialog scope={scope} onClose={() => setOpen(false)} />}
    </>
  );
}
