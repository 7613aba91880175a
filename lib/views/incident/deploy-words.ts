import { formatAge } from '../../model/format';
import type { Investigation } from './investigate';

export function deployInWords({
  deploy,
  during,
}: Pick<Investigation, 'deploy' | 'during'>): string | undefined {
  if (!deploy) return undefined;
  const ms = Date.parse(during.from) - Date.parse(deploy.at);
  return `It began ${ms >= 1_000 ? `${formatAge(ms)} after` : 'as'} ${deploy.version} was deployed`;
}
