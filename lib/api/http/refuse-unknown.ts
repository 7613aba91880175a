import { oneLine } from '../../../protocol/scrub';
import { RequestError } from '../../model/errors';
import { findRoute } from '../routes';

/** A filter that is ignored would give an answer about everything. A leading "_" marks one that is only there to defeat a cache. */
export function refuseUnknown(method: string, { pathname, searchParams }: URL): void {
  const own: readonly string[] = findRoute(method, pathname)?.query ?? [];
  for (const key of new Set(searchParams.keys())) {
    const parameter = oneLine(key).slice(0, 40);
    if (key.startsWith('_')) continue;
    if (!own.includes(key))
      throw new RequestError(
        400,
        `${parameter} is not a parameter of this route, which takes ${own.join(', ') || 'none'}`,
        { parameter },
      );
    if (key !== 'outcome' && new Set(searchParams.getAll(key)).size > 1)
      throw new RequestError(400, `${parameter} can have only one value`, { parameter });
  }
}
