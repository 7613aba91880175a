import type { Operation } from '../../lib/api/operation';
import { type Binding, covers, describeBinding } from '../../lib/model/binding';
import { RequestError } from '../../lib/model/errors';
import { cleanEnvironment, cleanName } from '../../lib/model/names';
import type { Target } from './target';

const OF_ONE_SERVER = '/api/v1/servers/{name}';

/**
 * Lets a bound token ask only about a server that it names and is bound to, and returns the URL to serve. A request that
 * names no environment gets the token's. Spans are checked one by one as they are read.
 */
export function confine(binding: Binding, target: Target, url: string): string {
  if (target.kind !== 'route' || target.scopes === 'anyone') return url;
  const { route, params, path } = target;
  if (path.startsWith('/downloads/')) return url;
  const refusal = (more: string): Error =>
    new RequestError(403, `this token is only for ${describeBinding(binding)}${more}`);
  const { searchParams: query } = new URL(url, 'http://localhost');
  const takes = (route as Partial<Operation>).query ?? [];
  const given = (key: string): string[] => query.getAll(key).flatMap((value) => value.trim() || []);

  const names = route.path.startsWith(OF_ONE_SERVER)
    ? [params.name!]
    : takes.includes('server')
      ? given('server')
      : [];
  if (!takes.includes('environment') || (names.length === 0 && binding.servers !== '*'))
    throw refusal(
      `, so it may use only the JSON routes that name ${binding.servers === '*' ? 'an environment' : 'a server'}`,
    );
  if (given('environment').length === 0 && binding.environment !== '*') {
    if (/[*,]/.test(binding.environment)) throw refusal(', so it must name the environment');
    query.set('environment', binding.environment);
  }
  const environments = binding.environment === '*' ? [''] : given('environment');
  for (const name of names.length > 0 ? names.map(cleanName) : ['*'])
    for (const environment of environments.map(cleanEnvironment))
      if (!name || !environment || !covers(binding, { name, environment })) throw refusal('');
  return `${path}?${query.toString()}`;
}
