import { setTimeout as sleep } from 'node:timers/promises';
import { nameOfUrl } from '../address.js';
import type { InstrumentOptions } from '../options.js';
import type { Ending } from './child.js';
import { Endpoint } from './endpoint.js';
import { linesOf } from './lines.js';
import { Relay } from './relay.js';
import { Remote } from './remote.js';

/** Serves a remote Streamable HTTP server on this process's stdio. */
export async function wrapUrl(url: URL, headers: Headers, options: InstrumentOptions): Promise<Ending> {
  const remote = new Remote(new Endpoint(url, headers), (line) => relay.fromServer(line));
  const relay: Relay = new Relay(options, {
    toHost: (line) => void process.stdout.write(line),
    toServer: (line, message) => remote.send(line, message),
    fallbackName: nameOfUrl(url),
    // Its life is the host's, as a stdio server's is, so its silence means nothing.
    transport: 'stdio',
  });
  const host = process.ppid;
  const served = (async (): Promise<Ending> => {
    for await (const line of linesOf(process.stdin)) relay.fromHost(line);
    relay.hostLeft();
    while (remote.busy && process.ppid === host) await sleep(50);
    return { code: 0 };
  })();
  const stopped = new Promise<Ending>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
      process.on(signal, () => resolve({ signal }));
    process.stdout.on('error', () => resolve({ code: 0 }));
  });
  const ending = await Promise.race([served, stopped]);
  relay.abandonHandshake();
  await relay.repliesSent();
  await remote.close();
  return ending;
}
