import { expect, test } from 'vitest';
import { parse } from '../../model/input';
import { parseConfigText } from '../settings/config';
import { applyChange, settingsChangeSchema, viewOfEntry } from './entry';

const URL = 'https://billing.example/mcp';
const read = (text, env = {}) => parseConfigText(text, 'a.yaml', env).servers;
const edit = (old, probe) => applyChange(parse(settingsChangeSchema, { probe }), { probe: old }).probe;

test('the file takes secrets from the environment, and its view has none', () => {
  const [entry] = read(
    `servers:
  - server: ' Billing '
    environment: Production
    probe:
      url: ${URL}?key=\${KEY}
      every: 2 Min
      headers: { Authorization: 'Bearer \${KEY}', X-Tenant: 7 }
      tool: search
      arguments: { query: { deep: '\${KEY}' } }`,
    { KEY: 'MARKER' },
  );
  expect(entry).toEqual({
    server: 'Billing',
    environment: 'production',
    source: 'file',
    probe: {
      url: `${URL}?key=MARKER`,
      everyMs: 120_000,
      timeoutMs: 20_000,
      headers: { authorization: 'Bearer MARKER', 'x-tenant': '7' },
      tool: 'search',
      arguments: '{"query":{"deep":"MARKER"}}',
    },
  });
  expect(JSON.stringify(viewOfEntry(entry))).not.toMatch(/MARKER|example|authorization/);
});

test.each([
  [`{ server: 'bill*', probe: { url: '${URL}' } }`, 'servers[0].server must be an exact name'],
  [`{ probe: { url: '${URL}' } }`, 'servers[0].server must be an exact name'],
  ['{ server: a, probe: }', 'servers[0].probe is empty'],
  ['{ server: a, probe: { every: 1m } }', 'servers[0].probe.url is missing'],
  ['{ server: a, probe: { url: MARKER } }', 'probe.url must be an http or https address'],
  [`{ server: a, probe: { url: 'http://169.254.1.1/MARKER' } }`, 'probe.url is a link-local address'],
  [`{ server: a, probe: { url: '${URL}', every: 30 } }`, 'probe.every must be a duration with its unit'],
  [`{ server: a, probe: { url: '${URL}', every: 10ms } }`, 'probe.every must be at least 1 s'],
  [`{ server: a, probe: { url: '${URL}', timeout: 1h } }`, 'probe.timeout must be at most 5m'],
  [`{ server: a, probe: { url: '${URL}', headers: Bearer MARKER } }`, 'number 1, that has no value'],
  [`{ server: a, probe: { url: '${URL}', headers: { a MARKER: b } } }`, 'that HTTP does not allow'],
  [`{ server: a, probe: { url: '${URL}', headers: { a: "MARKER\\nb: c" } } }`, 'that HTTP does not allow'],
  [`{ server: a, probe: { url: '${URL}', headers: { Mcp-Session-Id: MARKER } } }`, 'the probe sets itself'],
  [`{ server: a, probe: { url: '${URL}', arguments: { a: MARKER } } }`, 'arguments are only for a tool'],
  [`{ server: a, probe: { url: '${URL}', tool: t, arguments: '{MARKER' } }`, 'must be a JSON object'],
  [`{ server: a, probe: { url: '${URL}' } }, { server: A, probe: { url: '${URL}' } }`, 'is the second'],
  ['{ server: a, colour: red }', 'servers[0].colour is not a setting'],
])('%s is refused', (entries, problem) => {
  const attempt = () => read(`servers: [${entries}]`);
  expect(attempt).toThrow(problem);
  expect(attempt).not.toThrow('MARKER');
});

test('an edit keeps the secrets that it leaves out, but never for a URL that it gives', () => {
  const old = edit(undefined, {
    url: URL,
    headers: ' Authorization : Bearer a:b \r\n\r\nX-Key: c\n',
    tool: 'search',
    arguments: '{"q": "\\u0000"}',
  });
  expect(old).toMatchObject({ headers: { authorization: 'Bearer a:b', 'x-key': 'c' } });
  const blank = { url: ' ', headers: '', tool: 'search', arguments: '' };
  expect(edit(old, { ...blank, every: '1h' })).toEqual({ ...old, everyMs: 3_600_000 });
  const bare = { ...old, headers: undefined, arguments: undefined };
  expect(edit(old, { ...blank, url: `${URL}/other` })).toEqual({ ...bare, url: `${URL}/other` });
  expect(edit(old, { ...blank, headers: '{}', arguments: {} })).toEqual(bare);
  expect(edit(old, { tool: 'other' })).toEqual({ ...old, tool: 'other', arguments: undefined });
  expect(edit(old, null)).toBeUndefined();
  expect(edit(old, undefined)).toBe(old);
});
