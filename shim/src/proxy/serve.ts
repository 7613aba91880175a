/** The life of `tailwatch-mcp proxy`: it listens, perhaps runs the server, and drains. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { nameOfCommand, nameOfUrl } from '../address.js';
import { endingOfError } from '../core/ending.js';
import type { InstrumentOptions } from '../core/options.js';
import { flush } from '../core/registry.js';
import { messageOf } from '../core/upstream.js';
import { STOP_SIGNALS } from '../exit.js';
import { warn } from '../warn.js';
import {
  failedStart,
  failureOf,
  type ProcessExit,
  type ServerProcess,
  startServer,
} from '../wrap/server-process.js';
import { Gate } from './gate.js';
import { Identity } from './identity.js';
import type { ProxySettings } from './settings.js';
import { declineUpgrade, refuseOn, wantsWebSocket } from './tunnel.js';
import { MAX_HEADER_BYTES, TCP_PROBE_MS, Upstream } from './upstream.js';

const POLL_MS = 25;
const START_MS = 30_000;
const STOP_MS = 5_000;
const LAST_WRITES_MS = 1_000;
// A load balancer must be the one to close an idle connection, and most do so after 60 s.
const IDLE_MS = 75_000;
const BACKLOG = 4_096;
const SPARE_CONNECTIONS = 1_000;

/** Node's limits cover only the arrival of a request, so none of them cuts a long call. */
function createListener(gate: Gate, { maxStreams }: ProxySettings): Server {
  const options = {
    keepAliveTimeout: IDLE_MS,
    keepAlive: true,
    keepAliveInitialDelay: TCP_PROBE_MS,
    maxHeaderSize: MAX_HEADER_BYTES,
  };
  const server = createServer(options, (request, response) => void gate.handle(request, response));
  server.maxConnections = 2 * maxStreams + SPARE_CONNECTIONS;
  server.on('connect', (_, socket) =>
    refuseOn(socket, 405, 'This proxy serves one server, and opens no tunnels'),
  );
  server.on('upgrade', (request, socket, head) =>
    wantsWebSocket(request)
      ? gate.upgrade(request, socket, head)
      : declineUpgrade(server, request, socket, head),
  );
  return server;
}

async function until(isDone: () => boolean | Promise<boolean>, limitMs: number): Promise<boolean> {
  for (const end = performance.now() + limitMs; performance.now() < end; await sleep(POLL_MS))
    if (await isDone()) return true;
  return false;
}

async function stopServer({ send, exited }: ServerProcess): Promise<void> {
  send('SIGTERM');
  await Promise.race([exited.catch(() => {}), sleep(STOP_MS)]);
  send('SIGKILL');
}

export async function serveProxy(settings: ProxySettings, options: InstrumentOptions): Promise<ProcessExit> {
  const { listen, server: command } = settings;
  let signals = 0;
  const signalled = new Promise<undefined>((resolve) => {
    for (const signal of STOP_SIGNALS)
      process.on(signal, () => {
        signals++;
        resolve(undefined);
      });
  });
  const upstream = new Upstream(settings.upstream);
  const fallbackName = command ? nameOfCommand(command.command, command.args) : nameOfUrl(upstream.url);
  const identity = new Identity(options, fallbackName);
  const gate = new Gate(settings, upstream, identity);
  const listener = createListener(gate, settings);
  try {
    await once(listener.listen({ ...listen, backlog: BACKLOG }), 'listening');
  } catch (error) {
    warn(`cannot listen: ${messageOf(error)}`);
    return { code: 1 };
  }
  listener.on('error', (error) => warn(`cannot take a connection: ${error.message}`));
  const { address, port } = listener.address() as AddressInfo;
  warn(
    `listening on http://${isIPv6(address) ? `[${address}]` : address}:${port} for ${upstream.url.origin}`,
  );

  const server = command && startServer(command.command, command.args, options, 'inherit');
  let hasEnded = false;
  const ended = server?.exited
    .then(
      (exit) => ({ exit, failure: failureOf(exit) }),
      (error: unknown) => failedStart(command!.command, error),
    )
    .finally(() => (hasEnded = true));
  if (server)
    gate.starting = until(() => hasEnded || upstream.isListening(), START_MS).then((isUp) => {
      if (!isUp) warn(`the server is not listening on ${upstream.url.origin} after ${START_MS / 1_000} s`);
      gate.starting = undefined;
    });

  const end = await Promise.race([signalled, ...(ended ? [ended] : [])]);
  if (end?.failure) identity.reportFailure(endingOfError(end.failure));
  // The port stays open, since a running call may need its caller's answer, which comes in a new request.
  gate.isDraining = true;
  const isDrained = (): boolean => {
    if (gate.isWriting) return signals > 1;
    // On a connection that it has kept, a caller's next call would be refused. A new one can go to another replica.
    listener.closeIdleConnections();
    return !gate.isBusy || signals > 1;
  };
  await until(isDrained, end ? LAST_WRITES_MS : settings.drainMs);
  gate.stop();
  let isClosed = false;
  listener.close(() => (isClosed = true));
  const written = until(() => (listener.closeIdleConnections(), isClosed), LAST_WRITES_MS);
  await Promise.all([written, flush(), server && stopServer(server)]);
  return end?.exit ?? { code: 0 };
}
