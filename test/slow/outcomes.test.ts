/** Takes each way that a call can end through real servers and clients, and holds the tables of docs/outcomes.md to it. */
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { instrumentClient } from '../../shim/src/index';
import { WRAPPER } from '../../shim/test/support/harness';
import { startDashboard } from '../support/command';
import { hasPython, PYTHON, PYTHON_ENV } from '../support/python';
import { connectCaller } from '../support/situations/caller';
import { scratch } from '../support/store';

const DEADLINE_MS = 1_000;
const TASK_MS = 1_500;
// The person takes longer than the tool's deadline, which is still ample for the server's own part.
const [ASKING_DEADLINE_MS, ANSWER_MS] = [3_000, 4_000];
const ASKING = { asks_person: { timeoutMs: ASKING_DEADLINE_MS } };
const DEADLINES = { ...ASKING, passes_deadline: { timeoutMs: DEADLINE_MS } };

const here = (file) => path.resolve(import.meta.dirname, file);
const typescript = [process.execPath, here('../support/situations/typescript.mjs')];
const SERVERS = {
  'TypeScript SDK 1': { sdk: 1, program: typescript },
  'TypeScript SDK 2': { sdk: 2, program: typescript },
  FastMCP: { sdk: 1, program: [PYTHON, here('../support/situations/with_fastmcp.py')], hasDeadline: true },
  'Python `mcp`': { sdk: 1, program: [PYTHON, here('../support/situations/with_mcp.py')] },
};

/** How each table's heading sets up the watching: `order` goes to the server, and `before` in front of its command. */
const WATCHERS = {
  'With the shim': ({ endpoint }) => ({ order: { shim: { endpoint, tools: DEADLINES } } }),
  'Behind the wrapper'({ endpoint, name, server }) {
    const config = path.join(directory, `${name}.json`);
    writeFileSync(config, JSON.stringify({ tools: server.hasDeadline ? ASKING : DEADLINES }));
    return { before: [process.execPath, WRAPPER, 'wrap', '--endpoint', endpoint, '--config', config, '--'] };
  },
  'With the client guard alone': ({ endpoint }) => ({
    // A TypeScript server has a deadline only through the shim, which here exports nothing.
    order: { shim: { endpoint, tools: { passes_deadline: DEADLINES.passes_deadline } } },
    env: { OTEL_SDK_DISABLED: 'true' },
    prepare: (client) => instrumentClient(client, { endpoint, tools: ASKING }),
  }),
  "By the server's own spans": ({ endpoint }) => ({ order: { tracesUrl: `${endpoint}/v1/traces` } }),
};

function cancelledSoon() {
  const user = new AbortController();
  setTimeout(() => user.abort(), DEADLINE_MS);
  return { signal: user.signal };
}

/** `unseen` is the kind of failure that a source must admit to missing, if it cannot show the situation. */
const SITUATIONS = {
  'The tool succeeds': { tool: 'succeeds' },
  'It throws': { tool: 'throws' },
  'It returns an error': { tool: 'returns_error' },
  'Its arguments are bad': { tool: 'checks_arguments', args: { count: 'many' } },
  'There is no such tool': { tool: 'invented', listedAs: '(other)' },
  'Its result breaks its `outputSchema`': { tool: 'breaks_schema' },
  "The server's deadline passes": { tool: 'passes_deadline', unseen: 'timeouts' },
  "The caller's deadline passes": {
    tool: 'outlasts_caller',
    options: () => ({ timeout: DEADLINE_MS }),
    unseen: 'timeouts',
  },
  'The user cancels': { tool: 'is_cancelled', options: cancelledSoon, unseen: 'timeouts' },
  'A person answers after the deadline': { tool: 'asks_person' },
  'A task ends well': { tool: 'task_succeeds', isTask: true },
  'A task ends badly': { tool: 'task_fails', isTask: true },
};

/** Each column of each table in the page, with its cells by situation and without their footnote marks. */
function readColumns(page) {
  return page.split(/^## /m).flatMap((section) => {
    const [watcher, ...lines] = section.split('\n');
    if (!(watcher in WATCHERS)) return [];
    const [[, ...servers], , ...rows] = lines
      .filter((line) => line.startsWith('|'))
      .map((line) =>
        line
          .replaceAll(/[¹²³⁴⁵⁶]/g, '')
          .split(/ *\| */)
          .slice(1, -1),
      );
    return servers.map((server, at) => ({
      watcher,
      server,
      cells: Object.fromEntries(rows.map(([situation, ...cells]) => [situation, cells[at]])),
    }));
  });
}

const COLUMNS = readColumns(readFileSync(here('../../docs/outcomes.md'), 'utf8'));
const directory = scratch();
let dashboard;
beforeAll(async () => (dashboard = await startDashboard(['--data', directory])));
afterAll(async () => {
  await dashboard.stop();
  rmSync(directory, { recursive: true });
});

async function bringAbout(caller, { tool, args = {}, options, isTask }) {
  if (isTask) expect(await caller.runTask(tool), `${tool} was run as a task`).toBe(true);
  else await caller.call(tool, args, options?.()).catch(() => {});
}

/** What the dashboard shows of each situation, in the words of the page. */
async function readShown(name, situations) {
  const [{ calls = [] }, { jobs = [] }, server] = await Promise.all(
    [`calls?server=${name}`, `jobs?server=${name}`, `servers/${name}`].map((route) =>
      dashboard.get(`/api/v1/${route}`),
    ),
  );
  const show = ({ tool, listedAs = tool, isTask, unseen }) => {
    const job = jobs.find((one) => one.name === tool);
    if (job) {
      const hasTrueLength = job.ageMs >= 0.9 * TASK_MS;
      return `Job, \`${job.outcome}\`${hasTrueLength ? '' : ` in ${job.ageMs} ms`}`;
    }
    const own = calls.filter((call) => call.tool === listedAs);
    const passesForSuccess = own.every(({ outcome }) => outcome === 'ok');
    if (passesForSuccess && server.notVisible?.[unseen] > 0) return 'Not visible';
    const admitsIt = server.status?.reason.includes('not visible');
    if (isTask && passesForSuccess && own.length === 1 && admitsIt) return 'Only its start is visible';
    const wait = ({ durationMs }) =>
      tool === 'asks_person' && durationMs >= ANSWER_MS ? ', timed with the wait' : '';
    return own.map((call) => `\`${call.outcome}\`${wait(call)}`).join(' and ');
  };
  return Object.fromEntries(situations.map((situation) => [situation, show(SITUATIONS[situation])]));
}

test('the page has every situation for every server, by each means that applies to it', () => {
  expect(COLUMNS).toHaveLength(12);
  for (const { cells } of COLUMNS) expect(Object.keys(cells)).toEqual(Object.keys(SITUATIONS));
});

describe.each(Object.keys(WATCHERS))('%s', (watcher) => {
  const columns = COLUMNS.filter((column) => column.watcher === watcher);
  test.concurrent.for(columns)('$server', async (column, context) => {
    const server = SERVERS[column.server];
    context.skip(server.program[0] === PYTHON && !hasPython, 'MCP_PYTHON is not set');
    const name = `server-${COLUMNS.indexOf(column)}`;
    const { order, before = [], env, prepare } = WATCHERS[watcher]({ endpoint: dashboard.url, name, server });
    const argument = { sdk: server.sdk, name, deadlineMs: DEADLINE_MS, taskMs: TASK_MS, ...order };
    const caller = await connectCaller({
      sdk: server.sdk,
      command: [...before, ...server.program, JSON.stringify(argument)],
      env: { ...PYTHON_ENV, ...env },
      answerMs: ANSWER_MS,
      prepare,
    });
    context.onTestFinished(() => caller.client.close());

    const expected = Object.entries(column.cells).filter(([, cell]) => cell !== 'Does not apply');
    const situations = expected.map(([situation]) => situation);
    for (const situation of situations) await bringAbout(caller, SITUATIONS[situation]);
    await context.expect
      .poll(() => readShown(name, situations), { interval: 250 })
      .toEqual(Object.fromEntries(expected));
  });
});
