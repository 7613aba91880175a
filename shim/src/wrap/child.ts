/** Runs a stdio server behind the relay, so that the host cannot tell the difference. */
import { setTimeout as sleep } from 'node:timers/promises';
import { nameOfCommand } from '../address.js';
import type { InstrumentOptions } from '../core/options.js';
import { STOP_SIGNALS } from '../exit.js';
import { warnOnce } from '../warn.js';
import { linesOf, MAX_LINE_BYTES, roomIn } from './lines.js';
import { MIN_HANG_MS, Relay } from './relay.js';
import { failedStart, failureOf, type ProcessExit, startServer } from './server-process.js';

const LINGER_MS = 5_000;
const SILENT_MS = 10_000;

const warnOfSilence = (): void =>
  warnOnce(
    'silent child',
    'the server has sent no MCP message on its standard output. If it serves HTTP, use `tailwatch-mcp proxy` or --url',
  );

export async function wrapCommand(
  command: string,
  args: string[],
  options: InstrumentOptions,
): Promise<ProcessExit> {
  const { child, exited, send } = startServer(command, args, options, 'pipe');
  const [stdin, stdout] = [child.stdin!, child.stdout!];
  const relay = new Relay(options, nameOfCommand(command, args), (line) => void stdin.write(line), true);
  // Nobody may ever write to the wrapper of an HTTP server, so the time counts from the start.
  const silence = setTimeout(() => relay.hasSpoken || warnOfSilence(), SILENT_MS).unref();
  let wasStopped = false;
  for (const signal of STOP_SIGNALS)
    process.on(signal, () => {
      wasStopped = true;
      relay.abandonHandshake();
    });
  for (const signal of STOP_SIGNALS) process.on(signal, () => send(signal));
  stdin.on('error', () => {});
  process.stdout.on('error', () => stdout.destroy());

  const replies = (async () => {
    for await (const line of linesOf(stdout)) {
      relay.fromServer(line);
      await roomIn(process.stdout);
    }
  })().catch(() => {});
  void (async () => {
    const host = process.ppid;
    for await (const line of linesOf(process.stdin)) {
      relay.fromHost(line);
      // Reading goes on while the server's input is full, so that calls to a stuck server still time out.
      if (stdin.writableLength > MAX_LINE_BYTES) await roomIn(stdin);
    }
    wasStopped = true;
    relay.hostLeft();
    stdin.end();
    // A host that has died sends no signal to a server that ignores the end of its input.
    while (process.ppid === host) await sleep(1_000);
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) await sleep(LINGER_MS / 2).then(() => send(signal));
  })().catch(() => {});

  try {
    const exit = await exited;
    send('SIGTERM');
    // A process that the server left behind may hold its output open, so this waits on only while the host is reading.
    for (let done = false; !done;) {
      done =
        (await Promise.race([replies.then(() => true), sleep(1_000, false)])) ||
        !process.stdout.writableNeedDrain;
    }
    await relay.connection?.repliesSent();
    clearTimeout(silence);
    if (!relay.hasSpoken && relay.waitedMs > MIN_HANG_MS) warnOfSilence();
    const failure = failureOf(exit);
    if (!wasStopped && failure) relay.serverFailed(failure);
    return exit;
  } catch (error) {
    const { exit, failure } = failedStart(command, error);
    relay.serverFailed(failure);
    return exit;
  }
}
