import { receiveTraces } from '@/lib/otlp/receive';
import { runtime } from '@/lib/runtime';

export function POST(request: Request): Promise<Response> {
  const { ingest, now } = runtime();
  return receiveTraces(request, ingest, now);
}
