import { useRouter } from 'next/navigation';
import type { ComponentProps, MouseEvent, ReactNode } from 'react';

export type Params = Record<string, string | undefined>;

/** Empty values are left out of the query. */
export function toQuery(values: Params): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) if (value) query.append(name, value);
  return query.size > 0 ? `?${query.toString()}` : '';
}

export interface ServerRef {
  server: string;
  environment: string;
}

const serverPath = ({ server, environment }: ServerRef, path: string, more?: Params): string =>
  `/servers/${encodeURIComponent(server)}${path}${toQuery({ ...more, environment })}`;

export const serverHref = (of: ServerRef, range?: Params): string => serverPath(of, '', range);

export const toolHref = (of: ServerRef & { tool: string }, range?: Params): string =>
  serverPath(of, `/tools/${encodeURIComponent(of.tool)}`, range);

export const jobHref = (of: ServerRef & { id: string }, range?: Params): string =>
  serverPath(of, `/jobs/${of.id}`, range);

export const compareHref = (of: ServerRef, versions?: { base?: string; candidate?: string }): string =>
  serverPath(of, '/compare', versions);

/** This is the address of a server in the API, or of `path` under it. */
export const serverApi = (of: ServerRef, path: string, more?: Params): string =>
  `/api/v1${serverPath(of, path, more)}`;

export const callsHref = (filter: Params): string => `/calls${toQuery(filter)}`;

export const clientsHref = (filter: Params): string => `/clients${toQuery(filter)}`;

export const adviceKey = (of: ServerRef & { kind: string; name: string }): string =>
  [of.environment, of.server, of.kind, of.name].join('/');

export const tuningHref = (of: Parameters<typeof adviceKey>[0]): string =>
  `/tuning${toQuery({ server: of.server, environment: of.environment, open: adviceKey(of) })}`;

type ObjectiveRef = ServerRef & { tool: string | null };

export const objectiveKey = (of: ObjectiveRef): string =>
  [of.environment, of.server, of.tool ?? ''].join('/');

export const objectiveHref = (of: ObjectiveRef): string =>
  `/objectives${toQuery({ server: of.server, environment: of.environment, open: objectiveKey(of) })}`;

type LinkProps = ComponentProps<'a'> & { href: string };

/** Links to one of Tailwatch's pages. Next's link costs more to draw, and its prefetching would run each page's queries. */
export function Link({ href, onClick, children, ...anchor }: LinkProps): ReactNode {
  const router = useRouter();
  const follow = (event: MouseEvent<HTMLAnchorElement>): void => {
    onClick?.(event);
    // With a key held, the browser opens the link elsewhere.
    if (event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    router.push(href);
  };
  return (
    <a href={href} onClick={follow} {...anchor}>
      {children}
    </a>
  );
}

type ServerLinkProps = { of: ServerRef; range?: Params; className?: string };

export function ServerLink({ of, range, className = 'name' }: ServerLinkProps): ReactNode {
  return (
    <Link href={serverHref(of, range)} className={className}>
      {of.server}
    </Link>
  );
}

/** Links to the calls that `filter` selects. */
export function CallsLink({ filter, ...link }: Omit<LinkProps, 'href'> & { filter: Params }): ReactNode {
  return <Link href={callsHref(filter)} className="link" {...link} />;
}
