interface OfServer {
  server: string;
  environment: string;
}

const inEnvironment = (environment: string): string => `?environment=${encodeURIComponent(environment)}`;

export const serverHref = ({ server, environment }: OfServer): string =>
  `/servers/${encodeURIComponent(server)}${inEnvironment(environment)}`;

export const jobHref = ({ server, environment, id }: OfServer & { id: string }): string =>
  `/servers/${encodeURIComponent(server)}/jobs/${id}${inEnvironment(environment)}`;

export const serverAction = ({ server, environment }: OfServer, action: string): string =>
  `/api/v1/servers/${encodeURIComponent(server)}/${action}${inEnvironment(environment)}`;

export const tuningHref = ({
  server,
  environment,
  kind,
  name,
}: OfServer & { kind: string; name: string }): string =>
  `/tuning?${new URLSearchParams({ server, environment, open: [environment, server, kind, name].join('/') }).toString()}`;
