/** Pages that stand alone, so that no script, style or query of the app has to be open to strangers. */
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';

const escape = (text: string): string => text.replace(/[&<>"']/g, (mark) => `&#${mark.codePointAt(0)};`);

const STYLE = `
html { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; background: light-dark(#f6f7f9, #0d1015); color: light-dark(#161b26, #e3e7ee) }
main, form { display: grid; gap: 12px }
main { max-width: 20rem; margin: 14vh auto 0; padding: 24px; background: light-dark(#fff, #141820) }
main, input { border: 1px solid light-dark(#d5d9e1, #333c4d); border-radius: 8px }
h1, p, summary { margin: 0; font-size: 14px; overflow-wrap: anywhere }
summary { cursor: pointer; padding: 4px 0 }
h1 { font-size: 20px }
label { display: grid; gap: 4px; font-size: 14px }
input, button, .button { min-width: 0; padding: 9px 12px; font: inherit; font-size: 16px; color: inherit; background: none }
button, .button { border: 0; text-align: center; text-decoration: none; border-radius: 8px; font-weight: 500; cursor: pointer; background: light-dark(#1f56c9, #86adff); color: light-dark(#fff, #141820) }
[role=alert] { color: light-dark(#c2251c, #ff857b) }`;

const page = (nonce: string, title: string, main: string): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · Tailwatch</title>
<link rel="icon" href="data:,">
<style nonce="${nonce}">${STYLE}</style>
<main>${main}</main>
</html>`;

interface SignInWays {
  /** Where single sign-on begins, if it is set up. */
  providerLink: string | undefined;
  hasPassword: boolean;
}

/** Beside single sign-on, the password is folded away until something has gone wrong. */
export function signInPage(
  nonce: string,
  { providerLink, hasPassword }: SignInWays,
  next: string,
  problem?: string,
): string {
  const form = `<form method="post" action="/sign-in">
<input type="hidden" name="next" value="${escape(next)}">
<label>Password <input type="password" name="password" autocomplete="current-password" required${providerLink ? '' : ' autofocus'}></label>
<button>Sign in</button>
</form>`;
  // A form could not lead to the provider, since the security policy holds forms to this site.
  const link =
    providerLink &&
    `<a class="button" href="${escape(providerLink)}" autofocus>Continue with single sign-on</a>`;
  const folded = `<details${problem ? ' open' : ''}><summary>Use the admin password</summary>${form}</details>`;
  const parts = [
    problem && `<p role="alert">${escape(problem)}</p>`,
    link,
    hasPassword && (link ? folded : form),
  ];
  return page(nonce, 'Sign in', ['<h1>Sign in to Tailwatch</h1>', ...parts].filter(Boolean).join('\n'));
}

/** For a person whose role does not reach a page. Without a `reason`, there is no such page. */
export const forbiddenPage = (nonce: string, reason: string | undefined): string =>
  page(
    nonce,
    reason ? 'Not allowed' : 'Not found',
    `<h1>${reason ? 'This page is not open to you' : 'There is no such page'}</h1>
${reason ? `<p role="alert">${escape(reason.replace(/^./, (first) => first.toUpperCase()))}. A new role takes effect when you next sign in.</p>` : ''}
<a class="button" href="/">Go to the fleet</a>`,
  );

/** For a browser whose session cannot be looked up, begun or ended. */
export const outagePage = (nonce: string, reloads: boolean): string =>
  page(
    nonce,
    'Database unavailable',
    `<h1>Tailwatch cannot read its database</h1>
<p role="alert">No spans are stored and no alerts are sent until it is back. Tailwatch’s log has the cause.</p>
<p>${reloads ? 'This page checks again by itself.' : 'Signing in or out did not work. Go back, and try again shortly.'}</p>`,
  );

export function sendPage(
  response: ServerResponse,
  status: number,
  html: string,
  headers?: OutgoingHttpHeaders,
): void {
  response.writeHead(status, {
    'content-type': 'text/html; charset=utf-8',
    'cache-control': 'no-store',
    ...headers,
  });
  response.end(html);
}
