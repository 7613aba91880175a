import { once } from 'node:events';
import { constants, createServer, type Http2Session, type IncomingHttpHeaders } from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import type { Runtime } from '../../lib/api/runtime';
import { failure, type Reply } from '../../lib/ingest/otlp/answers';
import { answerCall, receiveCall } from '../../lib/ingest/otlp/grpc';
import { type Actor, LOCAL_USER, STRANGER } from '../../lib/model/actor';
import { RequestError } from '../../lib/model/errors';
import { permits } from '../../lib/model/scopes';
import { MINUTE } from '../../lib/model/time';
import type { TokenCache } from '../../lib/store/access/token-cache';
import { asRequestError } from '../../lib/store/db/outage';
import type { GrpcState } from '../../lib/views/status/describe-status';
import type { Address } from '../config';
import { denial, holderOfToken, isLocal, LOCAL_ONLY } from './admit';
import { DRAIN_MS } from './listen';

// Node gives an HTTP request as long. A sender that stalls would otherwise hold its bytes for ever.
const CALL_MS = 5 * MINUTE;
const IDLE_MS = 10 * MINUTE;
// With HTTP/2's default of 64 KiB, a large batch from far away would take many round trips.
const WINDOW_BYTES = 1024 * 1024;
const BAD_CLIENT_MAGIC = -903;

export interface GrpcListener {
  state: GrpcState;
  /** Lets calls in progress finish. */
  close: () => Promise<void>;
}

const absent = (problem: string | null): GrpcListener => ({
  state: { port: null, problem },
  close: () => Promise.resolve(),
});

/** Receives OTLP over gRPC. A port that cannot be had is only reported, since a Collector often has it. There are no `tokens` where sign-in is off. */
export async function listenForGrpc(
  { host, grpcPort }: Pick<Address, 'host' | 'grpcPort'>,
  receiver: Pick<Runtime, 'ingest' | 'now' | 'ping' | 'report'>,
  tokens: TokenCache | undefined,
): Promise<GrpcListener> {
  if (grpcPort === 'off') return absent(null);
  const { report } = receiver;

  async function admit(headers: IncomingHttpHeaders): Promise<Actor> {
    if (!tokens && !isLocal(headers, headers[':authority'])) throw new RequestError(403, LOCAL_ONLY);
    const actor = tokens ? ((await holderOfToken(headers, tokens, receiver)) ?? STRANGER) : LOCAL_USER;
    if (!permits(actor.access, ['ingest'])) throw denial(actor, ['ingest'], headers);
    return actor;
  }

  const server = createServer({ settings: { maxConcurrentStreams: 100, initialWindowSize: WINDOW_BYTES } });
  server.on('stream', (stream, headers) => {
    const timer = setTimeout(() => stream.close(constants.NGHTTP2_CANCEL), CALL_MS).unref();
    stream.on('error', () => {}).once('close', () => clearTimeout(timer));
    // Any other client would take the 200 that carries a gRPC refusal for success.
    if (!/^application\/grpc/i.test(headers['content-type'] ?? ''))
      return stream.resume().respond({ ':status': 415 }, { endStream: true });
    const refusalOf = (error: unknown): Reply => {
      const { status, message } = asRequestError(error, stream.destroyed ? (): void => {} : report);
      return failure('protobuf', status >= 500 ? 503 : status, message);
    };
    admit(headers)
      .then(({ binding }) => receiveCall(stream, headers, { ...receiver, binding }))
      .catch(refusalOf)
      .then((reply) => answerCall(stream, reply))
      .catch(report);
  });
  server.on('sessionError', ({ errno }: NodeJS.ErrnoException) => {
    if (errno === BAD_CLIENT_MAGIC)
      report(
        "a sender used TLS or HTTP/1 on the gRPC port. A gRPC exporter's endpoint must start with http://, and OTLP/HTTP goes to the dashboard's port",
      );
  });

  const [sessions, sockets] = [new Set<Http2Session>(), new Set<Socket>()];
  server.on('connection', (socket: Socket) =>
    sockets.add(socket.once('close', () => sockets.delete(socket))),
  );
  server.on('session', (session) => {
    sessions.add(session.once('close', () => sessions.delete(session)));
    session.setLocalWindowSize(4 * WINDOW_BYTES);
    session.setTimeout(IDLE_MS, () => session.close());
  });

  try {
    await once(server.listen(grpcPort, host), 'listening');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const problem = `port ${grpcPort} ${code === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${code})`}`;
    report(`OTLP over gRPC is not received, since ${problem}. Set --grpc-port to another port, or to off`);
    return absent(problem);
  }
  server.on('error', report);
  return {
    state: { port: (server.address() as AddressInfo).port, problem: null },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const session of sessions) session.close();
      const force = setTimeout(() => sockets.forEach((socket) => socket.destroy()), DRAIN_MS);
      await closed;
      clearTimeout(force);
    },
  };
}
