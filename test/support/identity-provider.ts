import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const CLIENT = { id: 'tailwatch', secret: 'a secret-with_marks+that/need=escaping' };

/**
 * A real `oidc-provider` on loopback. As with many providers, addresses and groups come only through UserInfo. Its
 * sign-in page is ours, since the library's own loads fonts from outside. `accounts` holds each subject's claims.
 */
export async function startProvider(accounts, redirectUris) {
  const { default: Provider } = await import('oidc-provider');
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const key = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ format: 'jwk' });
  const hour = () => 3_600;
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: CLIENT.id,
        client_secret: CLIENT.secret,
        redirect_uris: redirectUris,
        id_token_signed_response_alg: 'ES256',
      },
    ],
    jwks: { keys: [key] },
    cookies: { keys: ['only for tests'] },
    claims: { email: ['email', 'email_verified'], profile: ['name'], groups: ['groups'] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } },
    ttl: { Interaction: hour, Session: hour, Grant: hour, AccessToken: hour, IdToken: () => 86_400 },
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  });
  const own = provider.callback();
  const control = {
    issuer,
    /** What a test sets to stand for a provider that is down. */
    isDown: false,
    env: {
      TAILWATCH_OIDC_ISSUER: `${issuer}/`,
      TAILWATCH_OIDC_CLIENT_ID: CLIENT.id,
      TAILWATCH_OIDC_CLIENT_SECRET: CLIENT.secret,
    },
    stop: () => server.close().closeAllConnections(),
  };

  async function interact(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    if (request.method === 'GET')
      return response
        .setHeader('content-type', 'text/html')
        .end(
          '<title>Provider</title><form method="post"><label>Account <input name="account"></label></form>',
        );
    const accountId = new URLSearchParams(await text(request)).get('account');
    if (!accounts[accountId])
      return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }

  server.on('request', (request, response) => {
    if (control.isDown) request.socket.destroy();
    else void (request.url.startsWith('/interaction/') ? interact : own)(request, response);
  });
  return control;
}

/** Fills in the provider's sign-in as a browser would, and returns the address to which it sends the person back. */
export async function signInAtProvider(start, account) {
  const cookies = new Map();
  let url = new URL(start);
  while (url.origin === new URL(start).origin) {
    const isForm = url.pathname.startsWith('/interaction/');
    const response = await fetch(url, {
      redirect: 'manual',
      headers: { cookie: [...cookies.values()].join('; ') },
      ...(isForm && { method: 'POST', body: new URLSearchParams({ account }) }),
    });
    for (const cookie of response.headers.getSetCookie())
      cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    if (!response.headers.has('location')) throw new Error(await response.text());
    url = new URL(response.headers.get('location'), url);
  }
  return url;
}
