/**
 * How a probe's requests are told from calls. A probe has a trace id that begins with a fixed mark and the time, which
 * every tracer passes on as it is. A client's name would not do: stateless HTTP loses it, and anyone can choose it.
 */
const MARK = '74776f6b3f';
const TIME_DIGITS = 8;
// A server's leaked context, or an id that someone copied from a log, must not hide calls for good.
const VALID_FOR_MS = 15 * 60_000;

/** The `clientInfo.name` of probes. It is for the server's own logs, and hides nothing. */
export const PROBE_CLIENT = 'tailwatch-probe';

/** `random` is hex digits, of which 14 are used. */
export const probeTraceId = (now: number, random: string): string =>
  (
    MARK +
    Math.floor(now / 1_000)
      .toString(16)
      .padStart(TIME_DIGITS, '0') +
    random
  ).slice(0, 32);

/** Takes a trace id, or a request id that begins with one. */
export const hasProbeMark = (id: string): boolean => id.startsWith(MARK);

/** Whether the id is that of a probe which ran at about this time. */
export function isProbeAt(id: string, time: number): boolean {
  if (!hasProbeMark(id)) return false;
  const began = 1_000 * Number.parseInt(id.slice(MARK.length, MARK.length + TIME_DIGITS), 16);
  return Math.abs(time - began) < VALID_FOR_MS;
}
