export type Params = Record<string, string | undefined>;

/** Without the empty ones. */
export function toQuery(values: Params): string {
  const query = new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  return query.size > 0 ? `?${query.toString()}` : '';
}

interface OfServer {
  server: string;
  environment: string;
}

const under = ({ server, environment }: OfServer, path: string, more?: Params): string =>
  `/servers/${encodeURIComponent(server)}${path}${toQuery({ ...more, environment })}`;

export const serverHref = (of: OfServer, range?: Params): string => under(of, '', range);

export const toolHref = (of: OfServer & { tool: string }, range?: Params): string =>
  under(of, `/tools/${encodeURIComponent(of.tool)}`, range);

export const jobHref = (of: OfServer & { id: string }): string => under(of, `/jobs/${of.id}`);

export const compareHref = (of: OfServer, versions?: { base?: string; candidate?: string }): string =>
  under(of, '/compare', versions);

export const serverAction = (of: OfServer, action: string): string => `/api/v1${under(of, `/${action}`)}`;

export const callsHref = (filter: Params): string => `/calls${toQuery(filter)}`;

export const tuningHref = ({
  server,
  environment,
  kind,
  name,
}: OfServer & { kind: string; name: string }): string =>
  `/tuning${toQuery({ server, environment, open: [environment, server, kind, name].join('/') })}`;
