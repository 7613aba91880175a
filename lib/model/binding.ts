import { callerOfUnnamed, type ServerName } from './names';
import { matches } from './pattern';

/** The servers that a token may report on and read about. Both are patterns. */
export interface Binding {
  servers: string;
  environment: string;
}

export const isBound = ({ servers, environment }: Binding): boolean => servers !== '*' || environment !== '*';

/** An agent that does not say whom it called reports under its own name. */
export const covers = ({ servers, environment }: Binding, server: ServerName): boolean =>
  matches(environment, server.environment) &&
  (matches(servers, server.name) || matches(servers, callerOfUnnamed(server.name) ?? server.name));

/** "billing, crm-* in production" */
export const describeBinding = ({ servers, environment }: Binding): string =>
  `${servers === '*' ? 'every server' : servers}${environment === '*' ? '' : ` in ${environment}`}`;
