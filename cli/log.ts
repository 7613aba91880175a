/** The running dashboard logs to stderr. A command's own output does not go through the log. */
import pino, { type Logger } from 'pino';
import pretty from 'pino-pretty';
import { framesOf, rootCause } from '../lib/model/errors';
import { MINUTE } from '../lib/model/time';
import { isOutage } from '../lib/store/db/outage';
import { scrub } from '../protocol/scrub';

const LEVELS = ['error', 'warn', 'info'];

/** The log is readable text on a terminal, and JSON lines anywhere else. */
export function createLog(
  env: Record<string, string | undefined>,
  output: NodeJS.WritableStream & { isTTY?: boolean },
): Logger {
  const level = env.TAILWATCH_LOG_LEVEL?.trim().toLowerCase() || 'warn';
  if (!LEVELS.includes(level)) throw new Error(`TAILWATCH_LOG_LEVEL must be one of ${LEVELS.join(', ')}`);
  // Once the log's reader has gone, every write fails. Next would log each such failure, and so loop for ever.
  output.on('error', () => {});
  const options = {
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  if (!output.isTTY) return pino(options, output);
  const customPrettifiers = { stack: (frames: unknown): string => `\n${String(frames)}` };
  return pino(options, pretty({ destination: output, translateTime: 'SYS:HH:MM:ss', customPrettifiers }));
}

/**
 * Logs each fault at most once a minute, since every request meets a database that is down. An outage or a plain
 * sentence is a warning. Anything else is a bug, and comes with its stack.
 */
export function createReporter(log: Logger, now: () => number): (fault: unknown) => void {
  const loggedAt = new Map<string, number>();
  return (fault) => {
    for (const [message, at] of loggedAt) if (now() - at > MINUTE) loggedAt.delete(message);
    const message = scrub(rootCause(fault));
    if (loggedAt.has(message)) return;
    loggedAt.set(message, now());
    if (typeof fault === 'string' || isOutage(fault)) log.warn('%s', message);
    else log.error({ stack: framesOf(fault).join('\n') }, '%s', message);
  };
}
