/** A stand-in for a music service, on loopback. It makes no sound. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export interface Song {
  id: string;
  percent: number;
  stage: string;
  url?: string;
}

interface Order {
  startedAt: number;
  lengthMs: number;
  /** Progress stops here, which is how a song in the style "drone" stalls. */
  mostPercent: number;
}

const STAGES = ['lyrics', 'melody', 'vocals', 'mixing'];

function songOf(id: string, { startedAt, lengthMs, mostPercent }: Order): Song {
  const percent = Math.min(mostPercent, Math.floor((100 * (Date.now() - startedAt)) / lengthMs));
  if (percent === 100) return { id, percent, stage: 'done', url: `https://music.example/${id}.mp3` };
  return { id, percent, stage: STAGES[Math.floor((percent / 100) * STAGES.length)]! };
}

/** To show failures, the style "opera" is refused for lack of credits, and "drone" stalls. */
export async function startProvider(
  lengthMs: () => number,
): Promise<{ url: string; orders: Map<string, Order>; server: Server }> {
  const orders = new Map<string, Order>();
  const answer = (method: string | undefined, id: string, style: unknown): [number, object] => {
    if (method === 'POST' && style === 'opera') return [402, { code: 'insufficient_credits' }];
    if (method === 'POST')
      orders.set(id, {
        startedAt: Date.now(),
        lengthMs: lengthMs(),
        mostPercent: style === 'drone' ? 8 : 100,
      });
    const order = orders.get(id);
    if (method === 'DELETE') orders.delete(id);
    return order ? [200, songOf(id, order)] : [404, { code: 'no_such_song' }];
  };
  const server = createServer((request, response) => {
    const reply = (body: unknown): void => {
      const id = request.url?.split('/')[2] ?? randomUUID();
      const [status, song] = answer(request.method, id, (body as { style?: unknown } | null)?.style);
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(song));
    };
    json(request).then(reply, () => reply(null));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, orders, server };
}
