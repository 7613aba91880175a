import { timeAfter } from '../../alerts/cause/deploy-words';
import type { Investigation } from './investigate';

/** Nothing if the verdict has said it. */
export function deployInWords({
  deploy,
  during,
  verdict,
}: Pick<Investigation, 'deploy' | 'during' | 'verdict'>): string | undefined {
  if (!deploy || verdict.endsWith(' it was deployed')) return undefined;
  return `It began ${timeAfter(deploy, Date.parse(during.from))} ${deploy.version} was deployed`;
}
