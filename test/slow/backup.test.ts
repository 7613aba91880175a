import { execFileSync } from 'node:child_process';
import { readFileSync, readlinkSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { gunzipSync, gzipSync } from 'node:zlib';
import { sql } from 'drizzle-orm';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { importBackup } from '../../lib/store/backup/import';
import { readCallsKeptMs, storeRetention } from '../../lib/store/db/retention';
import { openEmbedded } from '../../lib/store/db/embedded/open';
import { openServer } from '../../lib/store/db/server';
import { cleanUp, later } from '../../shim/test/support/harness';
import { runCommand, startDashboard } from '../support/command';
import { setScene } from '../support/scene';
import { many, request } from '../support/spans';
import { createDatabase, ENGINES, scratch, useStore } from '../support/store';

const directory = scratch();
const FILE = `${directory}/a backup.gz`;
const RANGE = `from=${new Date(Date.now() - 7_200_000).toISOString()}&to=${new Date(Date.now() + 600_000).toISOString()}`;
const linesOf = (bytes) => gunzipSync(bytes).toString().trimEnd().split('\n');
const rowsOf = (bytes) =>
  linesOf(bytes)
    .slice(1, -1)
    .flatMap((line) => line.replace(/^.*?\[|\]\}$/g, '').split(/(?<=\}),(?=\{"\w+":\S)/))
    .toSorted();
let before, token;

async function run(args, options) {
  const { closed, output } = runCommand(args, options);
  return { code: (await closed)[0], ...output };
}

async function figuresOf(dashboard) {
  const { servers } = await dashboard.get(`/api/v1/servers?${RANGE}`);
  const { calls } = await dashboard.get(`/api/v1/calls?${RANGE}&limit=1000`);
  const { alerts } = await dashboard.get('/api/v1/alerts');
  return [
    servers.map(({ name, outcomes, p99Ms }) => [name, outcomes, p99Ms]),
    calls,
    alerts.map(({ id }) => id),
    (await dashboard.get('/api/v1/overrides')).overrides.map(({ id, reason, endsAt }) => [
      id,
      reason,
      endsAt,
    ]),
  ];
}

beforeAll(async () => {
  const dashboard = await startDashboard(['--data', `${directory}/source`]);
  await setScene(dashboard);
  await dashboard.send(request(many(2_500, (at) => ({ end: Date.now() - 60_000 - at }))));
  ({ token } = await (await dashboard.send({ name: 'kept', scope: 'read' }, '/api/v1/tokens')).json());
  await dashboard.send({ timeoutMs: 900, minutes: 60, reason: 'kept' }, '/api/v1/servers/docs/overrides');
  while ((before = await figuresOf(dashboard))[2].length === 0);
  await dashboard.stop();
  await run(['export', FILE, '--data', `${directory}/source`]);
});
afterEach(cleanUp);
afterAll(() => rmSync(directory, { recursive: true }));

test('a backup is private, and holds no token', () => {
  expect(statSync(FILE).mode & 0o777).toBe(0o600);
  const text = gunzipSync(readFileSync(FILE)).toString();
  expect([text.includes('"name":"kept"'), text.includes(token.slice(3))]).toEqual([true, false]);
});

test('it moves everything to the other engine, through a pipe, and work goes on there', async () => {
  const [args, options] = ENGINES.includes('postgres')
    ? [[], { env: { DATABASE_URL: await createDatabase() } }]
    : [['--data', `${directory}/target`]];
  const importing = runCommand(['import', ...args], options);
  importing.child.stdin.end(readFileSync(FILE));
  expect([await importing.closed, importing.output.stderr]).toEqual([
    [0, null],
    expect.stringMatching(/^Imported 3,\d+ rows/),
  ]);
  await run(['export', `${directory}/again`, ...args], options);
  expect(rowsOf(readFileSync(`${directory}/again`))).toEqual(rowsOf(readFileSync(FILE)));

  const dashboard = await startDashboard(args, options);
  later(() => dashboard.stop());
  expect(await figuresOf(dashboard)).toEqual(before);
  expect((await dashboard.send(request(many(1, { end: Date.now() }), 'new'))).status).toBe(200);
  expect((await dashboard.get('/api/v1/servers')).servers).toHaveLength(3);
});

test('a failed export costs no older backup', async () => {
  writeFileSync(`${directory}/older`, 'older');
  expect(await run(['export', `${directory}/older`, '--data', `${directory}/typo`])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('there is no database in'),
  });
  expect(readFileSync(`${directory}/older`, 'utf8')).toBe('older');
});

test('an export goes where a link leads, and names a place that it cannot write to', async () => {
  const exportTo = (file) => run(['export', file, '--data', `${directory}/source`]);
  symlinkSync('linked.gz', `${directory}/link`);
  await exportTo(`${directory}/link`);
  expect(readlinkSync(`${directory}/link`)).toBe('linked.gz');
  expect(rowsOf(readFileSync(`${directory}/linked.gz`))).toEqual(rowsOf(readFileSync(FILE)));
  for (const [file, cause] of [
    [directory, 'EISDIR'],
    [`${directory}/none/backup.gz`, 'ENOENT'],
  ])
    expect(await exportTo(file)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`tailwatch: cannot write ${file}: ${cause}`),
    });
});

test('an export goes through a named pipe, and leaves it in place', async () => {
  const pipe = `${directory}/pipe`;
  execFileSync('mkfifo', [pipe]);
  const [bytes, { code }] = await Promise.all([
    readFile(pipe),
    run(['export', pipe, '--data', `${directory}/source`]),
  ]);
  expect([code, statSync(pipe).isFIFO()]).toEqual([0, true]);
  expect(rowsOf(bytes)).toEqual(rowsOf(readFileSync(FILE)));
});

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const take = (bytes) => importBackup(store.db, Readable.from([bytes]));

  test('what is damaged or newer is refused and leaves nothing, and nothing is overwritten', async () => {
    const whole = readFileSync(FILE);
    const edited = (edit) => gzipSync(edit(linesOf(whole)).join('\n'));
    const refusals = [
      [Buffer.from('no backup'), 'no whole backup'],
      [Buffer.alloc(0), 'no whole backup'],
      [whole.subarray(0, whole.length >> 1), 'no whole backup'],
      [edited((lines) => lines.toSpliced(-2, 1)), 'some of it is missing'],
      [
        edited((lines) => lines.with(0, lines[0].replace(/"schema":\d+/, '"schema":999'))),
        'from a newer Tailwatch',
      ],
    ];
    for (const [bytes, message] of refusals) {
      await expect(take(bytes)).rejects.toThrow(message);
      expect(await store.dump()).toBe('[]');
    }
    await take(whole);
    await expect(take(whole)).rejects.toThrow('import into an empty one');
  });

  test('a database that has only a retention set counts as empty, and keeps that', async () => {
    await storeRetention(store.db, 30);
    await take(readFileSync(FILE));
    expect(await readCallsKeptMs(store.db)).toBe(30 * 86_400_000);
  });

  test('a database that is newer than the program is refused', async () => {
    const url = engine === 'postgres' && (await createDatabase());
    const database = await (url ? openServer(url) : openEmbedded(`${directory}/source`));
    await database.db.execute(
      sql`insert into drizzle.tailwatch_migrations (hash, created_at) values ('next', 9e12)`,
    );
    await database.close();
    const args = ['--port', '0', ...(url ? [] : ['--data', `${directory}/source`])];
    expect(await run(args, { env: { DATABASE_URL: url || '' } })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        /the database is from a newer Tailwatch: its schema is version \d+, and this program/,
      ),
    });
  });
});
