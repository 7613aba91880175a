const escape = (text: string): string => text.replace(/[&<>"']/g, (mark) => `&#${mark.codePointAt(0)};`);

const STYLE = `
html { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; background: light-dark(#f6f7f9, #0d1015); color: light-dark(#161b26, #e3e7ee) }
form { display: grid; gap: 12px; max-width: 20rem; margin: 14vh auto 0; padding: 24px; background: light-dark(#fff, #141820) }
form, input { border: 1px solid light-dark(#d5d9e1, #333c4d); border-radius: 8px }
h1, p { margin: 0; font-size: 14px }
h1 { font-size: 20px }
label { display: grid; gap: 4px; font-size: 14px }
input, button { min-width: 0; padding: 9px 12px; font: inherit; font-size: 16px; color: inherit; background: none }
button { border: 0; border-radius: 8px; font-weight: 500; cursor: pointer; background: light-dark(#1f56c9, #86adff); color: light-dark(#fff, #141820) }
p { color: light-dark(#c2251c, #ff857b) }`;

/** The page stands alone, so that no script, style or query of the app has to be open to strangers. */
export const signInPage = (nonce: string, next: string, problem?: string): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · Tailwatch</title>
<link rel="icon" href="data:,">
<style nonce="${nonce}">${STYLE}</style>
<main>
<form method="post" action="/sign-in">
<h1>Sign in to Tailwatch</h1>
<input type="hidden" name="next" value="${escape(next)}">
<label>Password <input type="password" name="password" autocomplete="current-password" required autofocus></label>
${problem ? `<p role="alert">${escape(problem)}</p>` : ''}
<button>Sign in</button>
</form>
</main>
</html>`;
