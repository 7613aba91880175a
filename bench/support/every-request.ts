/** A request for every operation, MCP tool and page. A new one is picked up by itself, or else stops the benchmark until it has a recipe. */
import http from 'node:http';
import { TOOLS } from '../../lib/api/mcp/tools';
import { ROUTES } from '../../lib/api/routes';
import { drawCall, requestOf, sentByServer } from './mixed-fleet';
import { post } from './traffic';

const agent = new http.Agent({ keepAlive: true, timeout: 60_000 });

/** Resolves once the whole answer has arrived. Parsing it is left to whoever needs that. */
export const ask = (url, path, method = 'GET', body?: object, signal?: AbortSignal) =>
  new Promise((resolve, reject) => {
    const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const request = http.request(url + path, { method, agent, headers, signal }, (response) => {
      const chunks = [];
      response.on('data', (chunk) => chunks.push(chunk)).on('error', reject);
      response.on('end', () =>
        resolve({
          status: response.statusCode,
          version: response.headers['tailwatch-version'],
          bytes: chunks.reduce((sum, chunk) => sum + chunk.length, 0),
          json: () => JSON.parse(Buffer.concat(chunks).toString()),
        }),
      );
    });
    request.on('error', reject).end(body && JSON.stringify(body));
  });

export const sendCalls = (url, servers, more?: object) =>
  post(url, requestOf(servers.map((server) => sentByServer(drawCall(server, Date.now(), more)))));

const WEEK = 'range=7d';
const CALL_FILTERS = [
  'server=SERVER',
  'outcome=timeout',
  'outcome=lost',
  'tool=tool_3',
  'tool=none',
  'minMs=9000',
  'minMs=20000',
  'server=SERVER&tool=tool_0&minMs=200',
  'version=1.0.0',
  'client=client-2',
  'client=none',
  'client=client-2&tool=tool_3',
  'client=client-2&outcome=timeout&minMs=5000',
  'transport=stdio',
  'instance=SERVER-1.0.0-pod1',
  'method=ping',
  'server=SERVER&outcome=error&error=none',
  'server=SERVER&okMinMs=2000&waits=no',
];

/** Queries to ask beside the bare path, and beside a week for whatever takes a range. */
const QUERIES = {
  '/': ['range=24h'],
  '/api/v1/servers': ['range=24h', 'range=47h', 'range=30d'],
  '/api/v1/calls': CALL_FILTERS.map((filter) => `${WEEK}&${filter}`),
  '/api/v1/jobs': ['limit=10', 'state=failed', 'state=ready', 'q=nothing'].map(
    (filter) => `${WEEK}&${filter}`,
  ),
  '/api/v1/servers/{name}': ['client=client-2', `${WEEK}&version=1.0.0`],
  '/api/v1/clients': ['range=24h', 'client=client-2', 'server=SERVER'],
  '/api/v1/search': ['q=tool'],
  '/api/v1/advice': ['tool=tool_3', 'server=SERVER'],
};

/** What a route cannot be asked without. */
const REQUIRED = {
  '/api/v1/control': 'server=SERVER',
  '/api/v1/servers/{name}/overrides/preview': 'timeoutMs=500',
};

const RULE = { rule: 'latency_spike', server: 'none', severity: 'warning' };
const SILENCE = { server: 'none', reason: 'a benchmark', minutes: 5 };
const OVERRIDE = { tool: 'tool_3', timeoutMs: 5_000, reason: 'a benchmark', minutes: 5 };
const OBJECTIVE = { target: '90%', under: '5s' };
const TOKEN = { name: 'benchmark', scope: 'read' };

/** By operation, what must be done before each request, which gives the request's placeholders, query and body. */
function recipes(url, { server, alertId, receiver }) {
  let serial = 0;
  const add = async (path, body) => (await ask(url, `/api/v1/${path}`, 'POST', body)).json();
  const channel = () => ({ name: `hook ${++serial}`, type: 'webhook', url: receiver, servers: ['none'] });
  const rule = () => ({ ...RULE, server: `none-${++serial}` });
  const spare = async () => {
    const name = `spare-${Date.now()}-${++serial}`;
    await sendCalls(url, [name]);
    return name;
  };
  const merged = async () => {
    await add(`servers/${await spare()}/merge`, { into: 'spares' });
    return (await ask(url, '/api/v1/status')).json().aliases[0];
  };
  return {
    watchChanges: () => ({ body: { watch: [{ url: '/api/v1/servers', version: '' }] } }),
    mergeServer: async () => (
      await sendCalls(url, ['spares']),
      { name: await spare(), body: { into: 'spares' } }
    ),
    removeAlias: merged,
    retireServer: async () => ({ name: await spare() }),
    restoreServer: () => ({}),
    changeServerSettings: () => ({ body: { probe: null } }),
    setObjective: () => ({ body: OBJECTIVE }),
    removeObjective: async () => (
      await ask(url, `/api/v1/servers/${server}/objective`, 'PUT', { ...OBJECTIVE, tool: 'tool_3' }),
      { query: 'tool=tool_3' }
    ),
    addOverride: () => ({ body: OVERRIDE }),
    undoOverride: () => add(`servers/${server}/overrides`, OVERRIDE),
    testProbe: () => ({ body: { probe: { url: receiver } } }),
    acknowledgeAlert: () => ({ id: alertId }),
    addNote: () => ({ id: alertId, body: { text: 'Looking' } }),
    // It comes last, since the alert's incident is timed while it fires.
    resolveAlert: () => ({ id: alertId }),
    addSilence: () => ({ body: SILENCE }),
    endSilence: () => add('silences', SILENCE),
    addRule: () => ({ body: rule() }),
    replaceRule: async () => ({ id: (await add('rules', rule())).id, body: rule() }),
    removeRule: () => add('rules', rule()),
    replayRule: () => ({ query: `server=${server}`, body: { rule: 'latency_spike' } }),
    addChannel: () => ({ body: channel() }),
    replaceChannel: async () => ({ id: (await add('channels', channel())).id, body: channel() }),
    removeChannel: () => add('channels', channel()),
    testChannel: () => add('channels', channel()),
    addToken: () => ({ body: TOKEN }),
    revokeToken: () => add('tokens', TOKEN),
    // These find nothing to act on, and so time only the search for it.
    retryDelivery: () => ({ id: crypto.randomUUID(), allowed: 404 }),
    endSessions: () => ({ id: 'nobody', allowed: 404 }),
  };
}

/** Each has a `name`, and a `prepare` that gives the function to time. `server` must have jobs, versions and the alert. */
export async function everyRequest(url, scene) {
  const { server, alertId } = scene;
  const get = async (path) => (await ask(url, `/api/v1/${path}`)).json();
  for (const { name } of (await get('server-names')).servers)
    await ask(url, `/api/v1/servers/${name}/objective`, 'PUT', OBJECTIVE);
  const ids = {
    calls: (await get(`calls?${WEEK}&limit=1`)).calls[0].id,
    jobs: (await get(`jobs?${WEEK}&limit=1&server=${server}`)).jobs[0].id,
    alerts: alertId,
  };
  const fill = (path, values = {}) =>
    path.replace(/(\w+)\/\{(\w+)\}/g, (_, before, key) => {
      const value = values[key] ?? { name: server, tool: 'tool_3', id: ids[before] }[key];
      if (!value) throw new Error(`the benchmark has no value for {${key}} in ${path}`);
      return `${before}/${value}`;
    });
  const checked =
    (name, request, allowed = 200) =>
    async () => {
      const answer = await request();
      if (answer.status !== 200 && answer.status !== allowed)
        throw new Error(`${name} answered ${answer.status}: ${answer.json().error}`);
      return answer;
    };
  // A call arrives before each read, so that no answer can be reused as it is.
  const read = (name, ...request) => ({
    name,
    prepare: async () => (await sendCalls(url, [server]), checked(name, () => ask(url, ...request))),
  });

  const isPage = ({ serve, scopes, path }) => !serve && scopes !== 'anyone' && !/[.*]/.test(path);
  const reads = ROUTES.filter(
    (route) => route.method === 'GET' && (route.id || route.path === '/metrics' || isPage(route)),
  ).flatMap((route) =>
    [
      '',
      ...(isPage(route) || route.query?.includes('range') ? [WEEK] : []),
      ...(QUERIES[route.path] ?? []),
    ].map((optional) => {
      const query = [REQUIRED[route.path], optional].filter(Boolean).join('&');
      const search = query && `?${query}`;
      return read(`GET ${route.path}${search}`, fill(route.path) + search.replace('SERVER', server));
    }),
  );
  const tools = Object.keys(TOOLS).map((name) =>
    read(`MCP ${name}`, '/mcp', 'POST', {
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name, arguments: {} },
    }),
  );
  const known = recipes(url, scene);
  const changes = ROUTES.filter(({ id, method }) => id && method !== 'GET')
    .toSorted((a, b) => Number(a.id === 'resolveAlert') - Number(b.id === 'resolveAlert'))
    .map(({ id, method, path }) => {
      if (!known[id]) throw new Error(`the benchmark has no recipe for ${id}`);
      const name = `${method} ${path}`;
      return {
        name,
        async prepare() {
          const { query, body, allowed = 409, ...values } = await known[id]();
          return checked(
            name,
            () => ask(url, fill(path, values) + (query ? `?${query}` : ''), method, body),
            allowed,
          );
        },
      };
    });
  return [...reads, ...tools, ...changes];
}

/** Makes a server's calls time out until it has an alert, and gives that. */
export async function causeAlert(url, server, more?: object) {
  for (;;) {
    await sendCalls(url, Array(10).fill(server), { outcome: 'timeout', tool: 'tool_3', ...more });
    await new Promise((resolve) => setTimeout(resolve, 500));
    const [alert] = (await ask(url, `/api/v1/alerts?state=firing&server=${server}`)).json().alerts;
    if (alert) return alert;
  }
}
