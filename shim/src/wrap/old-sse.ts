/** Recognises a server on the HTTP+SSE transport of protocol 2024-11-05, so that the error can name the cause. */
import type { EventSourceMessage } from 'eventsource-parser';
import type { Message } from '../core/messages.js';
import type { Endpoint } from './endpoint.js';

const PROBE_MS = 5_000;

export const oldSseError = (): Error =>
  new Error(
    'The server seems to speak the old SSE transport, which --url does not. ' +
      'Give --url its Streamable HTTP address, if it has one: that often ends in /mcp',
  );

/** An old server begins its stream with the address for messages. */
export const isOldSseGreeting = ({ event }: EventSourceMessage): boolean => event === 'endpoint';

/** The specification's test: the server refused a POST, and greets a GET. */
export async function speaksOldSse(endpoint: Endpoint, refused: Message, status: number): Promise<boolean> {
  // Any older server answers a modern request with 400, and the host's next try must not wait for a probe.
  if (![404, 405].includes(status) && !(status === 400 && refused.method === 'initialize')) return false;
  try {
    const response = await endpoint.send('GET', {}, AbortSignal.timeout(PROBE_MS));
    for await (const event of response.events()) return isOldSseGreeting(event);
  } catch {
    // The POST's refusal is then the error to report.
  }
  return false;
}
