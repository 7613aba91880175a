/**
 * Opens each of the driver's connections. Its settings are made with SET, since a pooler refuses or drops start-up
 * parameters. The driver has no public hook for that, so its version is pinned, and only this file knows its insides.
 */
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { outage } from '../outage';

export type SessionSettings = Record<string, string>;

interface DriverOptions {
  ssl: unknown;
  /** The path of a Unix socket. */
  path: string | false;
  connect_timeout: number;
}
interface Socket {
  ondata: (bytes: Buffer) => void;
  onclose: () => void;
  write(bytes: Buffer): void;
  destroy(): void;
}
type Open = (options: DriverOptions, ...rest: unknown[]) => Promise<{ socket: Socket }>;
type OnFrame = (type: number, bytes: Buffer, start: number, end: number) => void;
interface Protocol {
  Query(text: string): Buffer;
  Frames(onFrame: OnFrame, shared: boolean, onError: (error: Error) => void): { push(bytes: Buffer): void };
  error(bytes: Buffer, start: number, end: number): { message: string; code: string };
}

const inDriver = (file: string): Promise<unknown> =>
  import(new URL(file, pathToFileURL(createRequire(import.meta.url).resolve('postgres'))).href);
const { open } = (await inDriver('startup.js')) as { open: Open };
const protocol = (await inDriver('protocol.js')) as Protocol;

const [ERROR, READY] = Buffer.from('EZ');
/** Either pg_hba.conf has no entry for an encrypted connection, or the handshake failed. */
const TLS_REFUSED = /^(?:28000|EPROTO|ERR_SSL_.*)$/;

/** Treats TLS as libpq does: a Unix socket has none, and `prefer` goes without it where the server refuses it. */
const connect: Open = (options, ...rest) => {
  const plain = (): ReturnType<Open> => open({ ...options, ssl: false }, ...rest);
  if (options.path) return plain();
  return open(options, ...rest).catch((error: Error & { code?: string }) => {
    const isOptional = options.ssl === 'prefer' || options.ssl === 'allow';
    if (!isOptional || !TLS_REFUSED.test(error.code ?? '')) throw error;
    return plain().catch(() => Promise.reject(error));
  });
};

const literal = (text: string): string => `E'${text.replace(/['\\]/g, '$&$&')}'`;

async function configure(socket: Socket, settings: SessionSettings, seconds: number): Promise<void> {
  const calls = Object.entries(settings).map((pair) => `set_config(${pair.map(literal).join()}, false)`);
  const { ondata, onclose } = socket;
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      const onFrame: OnFrame = (type, ...frame) => {
        if (type === ERROR) reject(Object.assign(new Error(), protocol.error(...frame)));
        if (type === READY) resolve();
      };
      const frames = protocol.Frames(onFrame, false, reject);
      socket.ondata = (bytes) => frames.push(Buffer.from(bytes));
      socket.onclose = () => reject(outage('it closed a new connection'));
      // A pooler that has no free connection lets a client in, and then keeps its first query waiting.
      timer = setTimeout(() => reject(outage(`it gave no answer within ${seconds} s`)), seconds * 1_000);
      socket.write(protocol.Query(`select ${calls.join()}`));
    });
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
    Object.assign(socket, { ondata, onclose });
  }
}

/** Returns options for the driver. */
export function sessionsWith(settings: SessionSettings): object {
  const openSession: Open = async (options, ...rest) => {
    const ready = await connect(options, ...rest);
    if (Object.keys(settings).length > 0) await configure(ready.socket, settings, options.connect_timeout);
    return ready;
  };
  return { open: openSession };
}
