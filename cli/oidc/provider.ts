/** Talks to the identity provider: OpenID Connect's code flow, with PKCE, state and nonce. */
import * as client from 'openid-client';
import { RequestError, rootCause } from '../../lib/model/errors';
import { MINUTE } from '../../lib/model/time';
import { scrub } from '../../protocol/scrub';
import { requestOnce } from '../dashboard';
import { personOf } from './claims';
import { DISCOVERY_PATH, issuerOf, type OidcSettings } from './settings';

const TIMEOUT_S = 10;
// Anyone can begin a sign-in, which must not send the provider a request each time.
const METADATA_KEPT_MS = MINUTE;

/** What one sign-in must remember while the person is at the provider. */
export interface Flow {
  state: string;
  nonce: string;
  verifier: string;
}

export const newFlow = (): Flow => ({
  state: client.randomState(),
  nonce: client.randomNonce(),
  verifier: client.randomPKCECodeVerifier(),
});

class Unreachable extends Error {}

/** Node 20's own `fetch` cannot use an outbound proxy. */
const fetchThroughProxy: client.CustomFetch = async (url, { method, headers, body, signal }) => {
  const outgoing = { method, headers, body: (body as URLSearchParams | undefined)?.toString() };
  const answer = await requestOnce(
    new URL(url),
    outgoing,
    signal ?? AbortSignal.timeout(TIMEOUT_S * 1_000),
  ).catch((error: unknown) => {
    throw new Unreachable(signal?.aborted ? `no answer in ${TIMEOUT_S} s` : rootCause(error));
  });
  if (answer.status >= 500) throw new Unreachable(`HTTP ${answer.status}`);
  return new Response(answer.text || null, {
    status: answer.status,
    headers: Object.entries(answer.headers).map(([name, value]) => [name, String(value)]),
  });
};

const refusesClient = (error: unknown): boolean =>
  error instanceof client.WWWAuthenticateChallengeError ||
  (error instanceof client.ResponseBodyError && error.error === 'invalid_client');

const causesOf = (error: unknown): Error[] =>
  error instanceof Error ? [error, ...causesOf(error.cause)] : [];

/** Says in a sentence why a sign-in failed. */
function explain(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  const causes = causesOf(error);
  const words = scrub(causes.at(-1)?.message ?? String(error), 200);
  if (causes.some((cause) => cause instanceof Unreachable))
    return new RequestError(502, `The identity provider does not answer (${words}).`);
  if (refusesClient(error))
    return new RequestError(
      502,
      'The identity provider does not accept Tailwatch’s client: check TAILWATCH_OIDC_CLIENT_ID and TAILWATCH_OIDC_CLIENT_SECRET.',
    );
  if (error instanceof client.ResponseBodyError && error.error === 'invalid_grant')
    return new RequestError(
      400,
      'The identity provider refused the code: it has been used already, or is too old. Sign in again.',
    );
  if (error instanceof client.ResponseBodyError || error instanceof client.AuthorizationResponseError) {
    const reason = scrub([error.error, error.error_description].filter(Boolean).join(': '), 200);
    return new RequestError(403, `The identity provider refused the sign-in (${reason}).`);
  }
  if (words.includes('"iss"'))
    return new RequestError(400, 'The answer is not from the issuer that Tailwatch is set to trust.');
  return new RequestError(400, `The identity provider’s answer is not valid (${words}).`);
}

export class Provider {
  #metadata: { at: number; value: Promise<client.ServerMetadata> } | undefined;

  constructor(
    readonly settings: OidcSettings,
    private readonly now: () => number,
  ) {}

  /** Where to send the person. */
  async urlFor({ state, nonce, verifier }: Flow, redirectUri: string): Promise<string> {
    try {
      const metadata = await this.#discover();
      return client.buildAuthorizationUrl(this.#configure(metadata, client.None()), {
        redirect_uri: redirectUri,
        scope: [...new Set(['openid', ...this.#scopesFor(metadata)])].join(' '),
        code_challenge: await client.calculatePKCECodeChallenge(verifier),
        code_challenge_method: 'S256',
        state,
        nonce,
      }).href;
    } catch (error) {
      throw explain(error);
    }
  }

  /** Who has come back. `url` is the redirect URI with the provider's parameters. */
  async identify(flow: Flow, url: URL): Promise<ReturnType<typeof personOf>> {
    try {
      const metadata = await this.#discover();
      const [config, tokens] = await this.#redeem(flow, url, metadata, this.#authenticationsFor(metadata));
      const claims = tokens.claims()!;
      const byToken = personOf(this.settings, claims);
      if (!metadata.userinfo_endpoint) return byToken;
      return await client.fetchUserInfo(config, tokens.access_token, claims.sub).then(
        (userInfo) => personOf(this.settings, claims, userInfo),
        (error: unknown) => {
          // UserInfo could only have raised the role.
          if (byToken.role) return byToken;
          throw new RequestError(
            502,
            `The identity provider’s UserInfo cannot be read (${scrub(rootCause(error), 200)}).`,
          );
        },
      );
    } catch (error) {
      throw explain(error);
    }
  }

  /** A provider does not say which of its ways to authenticate a client was registered with, so each is tried. */
  async #redeem(
    flow: Flow,
    url: URL,
    metadata: client.ServerMetadata,
    [first, ...others]: client.ClientAuth[],
  ): Promise<[client.Configuration, Awaited<ReturnType<typeof client.authorizationCodeGrant>>]> {
    const config = this.#configure(metadata, first!);
    const checks = { pkceCodeVerifier: flow.verifier, expectedState: flow.state, expectedNonce: flow.nonce };
    try {
      return [config, await client.authorizationCodeGrant(config, url, { ...checks, idTokenExpected: true })];
    } catch (error) {
      if (others.length === 0 || !refusesClient(error)) throw error;
      return this.#redeem(flow, url, metadata, others);
    }
  }

  #authenticationsFor({
    token_endpoint_auth_methods_supported: offered,
  }: client.ServerMetadata): client.ClientAuth[] {
    const { clientSecret } = this.settings;
    if (!clientSecret) return [client.None()];
    const both = [client.ClientSecretBasic(clientSecret), client.ClientSecretPost(clientSecret)];
    return offered?.includes('client_secret_basic') === false ? both.toReversed() : both;
  }

  /** Some providers refuse a scope that they do not know. */
  #scopesFor({ scopes_supported: offered }: client.ServerMetadata): string[] {
    const { scopes, grants } = this.settings;
    const wantsGroups = grants.some(({ kind }) => kind === 'group') && offered?.includes('groups');
    return scopes ?? ['email', 'profile', ...(wantsGroups ? ['groups'] : [])];
  }

  /** These turn on what a configuration lacks by default. Settings allow plain HTTP only on loopback. */
  get #extensions(): ((config: client.Configuration) => void)[] {
    const isPlain = this.settings.issuer.startsWith('http:');
    return [client.enableNonRepudiationChecks, ...(isPlain ? [client.allowInsecureRequests] : [])];
  }

  #configure(metadata: client.ServerMetadata, authentication: client.ClientAuth): client.Configuration {
    const config = new client.Configuration(metadata, this.settings.clientId, undefined, authentication);
    config[client.customFetch] = fetchThroughProxy;
    config.timeout = TIMEOUT_S;
    for (const extend of this.#extensions) extend(config);
    return config;
  }

  /** The provider is first asked at a sign-in, so Tailwatch starts and pages while it is down. */
  #discover(): Promise<client.ServerMetadata> {
    if (this.#metadata && this.now() - this.#metadata.at < METADATA_KEPT_MS) return this.#metadata.value;
    const value = this.#readMetadata();
    this.#metadata = { at: this.now(), value };
    value.catch(() => (this.#metadata = undefined));
    return value;
  }

  async #readMetadata(): Promise<client.ServerMetadata> {
    const { issuer, clientId } = this.settings;
    const options = {
      [client.customFetch]: fetchThroughProxy,
      timeout: TIMEOUT_S,
      execute: this.#extensions,
    };
    const config = await client
      .discovery(new URL(issuer + DISCOVERY_PATH), clientId, undefined, undefined, options)
      .catch((error: unknown) => {
        if (causesOf(error).some((cause) => cause instanceof Unreachable)) throw error;
        throw new RequestError(
          502,
          `There is no identity provider at ${issuer}: check TAILWATCH_OIDC_ISSUER.`,
        );
      });
    const metadata: client.ServerMetadata = config.serverMetadata();
    // Given the document's own address, the library leaves this check to its caller, who can forgive a trailing slash.
    if (!URL.canParse(metadata.issuer) || issuerOf(new URL(metadata.issuer)) !== issuer)
      throw new RequestError(
        502,
        `The identity provider at ${issuer} says that its issuer is ${scrub(metadata.issuer, 200)}: check TAILWATCH_OIDC_ISSUER.`,
      );
    return metadata;
  }
}
