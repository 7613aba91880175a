import { parseArgs } from 'node:util';
import { parseJson, textField } from '../protocol/fields';
import { findDashboard, request } from './dashboard';

const text = { type: 'string' } as const;
const REFUSALS: Record<number, string> = {
  401: 'TAILWATCH_ADMIN_PASSWORD is not the password',
  404: 'this dashboard has no password: set TAILWATCH_TOKEN to an admin token instead',
  429: 'there were too many wrong passwords: try again in a few minutes',
};

export async function printToken(args: string[], env: Record<string, string | undefined>): Promise<void> {
  const { url, ...wanted } = parseArgs({
    args,
    options: { url: text, name: text, scope: text, servers: text, environment: text, days: text },
  }).values;
  const dashboard = findDashboard(url, env);
  const password = env.TAILWATCH_ADMIN_PASSWORD?.trim();
  let { headers } = dashboard;
  const post = (path: string, init: Parameters<typeof request>[2]): ReturnType<typeof request> =>
    request(dashboard, path, { method: 'POST', ...init });
  if (password) {
    const body = new URLSearchParams({ password }).toString();
    const form = { 'content-type': 'application/x-www-form-urlencoded' };
    const signedIn = await post('/sign-in', { headers: form, body, redirect: 'manual' });
    if (signedIn.status !== 303)
      throw new Error(REFUSALS[signedIn.status] ?? `signing in gave HTTP ${signedIn.status}`);
    const cookies = (signedIn.headers['set-cookie'] ?? []).map((cookie) => cookie.split(';')[0]);
    headers = { 'content-type': 'application/json', cookie: cookies.join('; ') };
  }
  const response = await post('/api/v1/tokens', { headers, body: JSON.stringify(wanted) });
  if (password) await post('/sign-out', { headers: { cookie: headers.cookie! }, redirect: 'manual' });
  if (response.status === 401)
    throw new Error('set TAILWATCH_ADMIN_PASSWORD, or TAILWATCH_TOKEN to an admin token');
  const answer = parseJson(response.text);
  const token = textField(answer, 'token');
  if (!token) throw new Error(textField(answer, 'error') ?? `no token was made (HTTP ${response.status})`);
  console.log('%s', token);
}
