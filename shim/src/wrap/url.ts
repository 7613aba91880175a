import { setTimeout as sleep } from 'node:timers/promises';
import { nameOfUrl } from '../address.js';
import type { InstrumentOptions } from '../core/options.js';
import { STOP_SIGNALS } from '../exit.js';
import { Endpoint } from './endpoint.js';
import { linesOf } from './lines.js';
import { Relay } from './relay.js';
import { Remote } from './remote.js';
import type { ProcessExit } from './server-process.js';

/** Serves a remote HTTP server on this process's stdio. */
export async function wrapUrl(url: URL, headers: Headers, options: InstrumentOptions): Promise<ProcessExit> {
  const remote = new Remote(new Endpoint(url, headers), (line, related) => relay.fromServer(line, related));
  const relay: Relay = new Relay(options, nameOfUrl(url), (line, message) => remote.send(line, message));
  const host = process.ppid;
  const served = (async (): Promise<ProcessExit> => {
    for await (const line of linesOf(process.stdin)) relay.fromHost(line);
    relay.hostLeft();
    while (remote.busy && process.ppid === host) await sleep(50);
    return { code: 0 };
  })();
  const stopped = new Promise<ProcessExit>((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, () => resolve({ signal }));
    process.stdout.on('error', () => resolve({ code: 0 }));
  });
  const exit = await Promise.race([served, stopped]);
  relay.abandonHandshake();
  await relay.connection?.repliesSent();
  await remote.close();
  return exit;
}
