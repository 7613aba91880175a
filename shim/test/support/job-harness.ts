import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { later, start } from './harness';

export function stateDir() {
  const directory = mkdtempSync(path.join(tmpdir(), 'tailwatch-jobs-'));
  later(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** A provider that answers as the test says. `http` makes every request of a kind fail, or hang on 0. */
export async function startProvider() {
  const state = { status: { state: 'pending' }, http: {}, asked: { start: 0, check: 0, cancel: 0 } };
  const server = createServer((request, response) => {
    const kind = request.url.split('/')[1];
    state.asked[kind]++;
    if (state.http[kind] === 0) return;
    response
      .writeHead(state.http[kind] ?? 200)
      .end(JSON.stringify(kind === 'check' ? state.status : { song: 'MARKER-REF' }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return Object.assign(state, { url: `http://127.0.0.1:${server.address().port}` });
}

export function withJobs(peer) {
  const job = async (...args) => {
    const reply = await peer.call(...args);
    return { ...reply.structuredContent, text: reply.content[0].text, isError: reply.isError };
  };
  const finish = async (gate) => {
    for (const page of [1, 2]) await peer.call('open', { gate: gate + page });
  };
  const kill = async () => {
    const closed = peer.closed ?? new Promise((resolve) => (peer.client.onclose = resolve));
    process.kill(peer.child?.pid ?? peer.transport.pid, 'SIGKILL');
    await closed;
  };
  return { ...peer, job, finish, kill };
}

/** Without an endpoint the server is not instrumented, so that nothing is sent anywhere. */
export async function startJobServer({ jobs, env, ...setup } = {}) {
  const store = env?.JOBS_DATABASE || jobs?.stateDir ? {} : { stateDir: stateDir() };
  const order = setup.options ? 'after' : 'never';
  return withJobs(
    await start({ sdk: 1, transport: 'stdio', order, ...setup, env, jobs: { ...store, ...jobs } }),
  );
}
