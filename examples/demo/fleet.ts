/** These are the demo's servers without jobs. Both the live calls and the synthetic history follow them. */
import type { InstrumentOptions } from 'tailwatch-mcp';

/** A plan says how long one call will take, and whether it will fail. */
export interface CallPlan {
  /** This is `Infinity` for a call that hangs. */
  ms: number;
  /** The call fails with this HTTP status from its upstream, or with a plain "no result". */
  fails?: number | 'not_found';
}

export interface CallContext {
  /** The seconds count from the server's first call, and are negative in the synthetic history. */
  seconds: number;
  /** This is the index of the instance that takes the call. */
  instance: number;
  version: string;
}

export interface Tool {
  perSecond: number;
  plan: (callContext: CallContext) => CallPlan;
  /** The tool first asks a person this. Its server must be on SDK 2, and not stateless. */
  asks?: string;
}

export interface DemoServer {
  name: string;
  version: string;
  sdk: 1 | 2;
  transport: 'stdio' | 'stateful' | 'stateless';
  instances?: number;
  /** This version replaces the first instance after so many seconds. The rollout then halts. */
  deploy?: { version: string; seconds: number };
  clientTimeoutMs?: number;
  /** These agents share the calls. Only a stateless server can have several. */
  agents?: string[];
  /** The dashboard probes the server with these settings, beside its URL. */
  probe?: { every: string; tool: string };
  /** The server has no shim, and `tailwatch-mcp proxy` stands in front of it with its `options`. It must be on SDK 1. */
  isProxied?: boolean;
  options?: InstrumentOptions;
  tools: Record<string, Tool>;
}

const chance = (share: number): boolean => Math.random() < share;

export function logNormal(medianMs: number, spread: number): number {
  const normal = Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
  return medianMs * Math.exp(spread * normal);
}

function steady(perSecond: number, medianMs: number, spread = 0.4, notFound = 0): Tool {
  return {
    perSecond,
    plan: () => ({ ms: logNormal(medianMs, spread), fails: chance(notFound) ? 'not_found' : undefined }),
  };
}

/** Rises from 0 to 1 and falls back, over the four given moments. */
function ramp(at: number, [start, full, easing, end]: [number, number, number, number]): number {
  return Math.max(0, Math.min(1, (at - start) / (full - start), (end - at) / (end - easing)));
}

/**
 * Latency climbs from 300 ms to 8 s and one call in five hangs, then both recover.
 * That happens once in the history, and then every ten minutes.
 */
function slowingDown({ seconds }: CallContext): CallPlan {
  const trouble =
    seconds < 0 ? ramp(seconds / 60, [-36, -34, -31, -29.5]) : ramp(seconds % 600, [2, 12, 36, 44]);
  if (chance(trouble * 0.2)) return { ms: Infinity };
  return { ms: logNormal(300 * (8_000 / 300) ** trouble, 0.3 - 0.22 * trouble) };
}

export const FLEET: readonly DemoServer[] = [
  {
    name: 'billing',
    version: '3.2.0',
    sdk: 2,
    transport: 'stateless',
    agents: ['invoice-agent', 'support-agent'],
    options: { timeoutMs: 10_000, breaker: { cooldownMs: 15_000 } },
    tools: { create_invoice: { perSecond: 1.5, plan: slowingDown }, get_balance: steady(0.3, 90) },
  },
  {
    name: 'crm',
    version: '1.8.4',
    sdk: 1,
    transport: 'stateful',
    instances: 2,
    agents: ['sales-agent'],
    options: { timeoutMs: 2_000, breaker: { failures: 3, cooldownMs: 20_000 } },
    tools: {
      find_contact: steady(0.4, 140),
      sync_account: {
        perSecond: 0.8,
        plan: ({ seconds, instance }) => {
          const broken = instance === 0 && seconds > 0 && seconds % 420 < 180;
          return broken ? { ms: logNormal(40, 0.3), fails: 424 } : { ms: logNormal(420, 0.45) };
        },
      },
    },
  },
  {
    name: 'checkout',
    version: '1.4.0',
    sdk: 2,
    transport: 'stateless',
    instances: 3,
    agents: ['shopping-agent'],
    deploy: { version: '1.4.1', seconds: 20 },
    options: { timeoutMs: 2_000 },
    tools: {
      get_cart: steady(0.4, 70),
      place_order: {
        perSecond: 2,
        plan: ({ version }) => ({
          ms: chance(version === '1.4.1' ? 0.5 : 0.003) ? Infinity : logNormal(260, 0.4),
        }),
      },
    },
  },
  {
    name: 'browser',
    version: '0.9.1',
    sdk: 1,
    transport: 'stdio',
    clientTimeoutMs: 30_000,
    agents: ['research-agent'],
    tools: {
      navigate: {
        perSecond: 0.4,
        plan: ({ seconds }) => ({
          ms: chance(seconds > 0 && seconds % 300 < 20 ? 0.6 : 0.02) ? Infinity : logNormal(900, 0.45),
        }),
      },
      screenshot: steady(0.15, 350),
    },
  },
  {
    name: 'cache',
    version: '5.1.0',
    sdk: 2,
    transport: 'stdio',
    options: { timeoutMs: 1_000, breaker: true },
    tools: {
      get: steady(1, 3, 0.5),
      put: steady(0.3, 5, 0.5),
      // The person takes several times as long as the deadline allows.
      flush: { ...steady(0.1, 8, 0.5), asks: 'Empty the whole cache?' },
    },
  },
  {
    name: 'calendar',
    version: '1.1.0',
    sdk: 1,
    transport: 'stateless',
    options: { timeoutMs: 1_500 },
    agents: ['sales-agent'],
    probe: { every: '5s', tool: 'list_events' },
    tools: { find_slot: steady(0.35, 520, 0.5), list_events: steady(0.4, 110) },
  },
  {
    name: 'search',
    version: '4.6.2',
    sdk: 2,
    transport: 'stateless',
    agents: ['research-agent', 'shopping-agent', 'support-agent'],
    options: { timeoutMs: { auto: true, initial: 10_000, min: 1_000, max: 10_000 }, breaker: true },
    tools: { query: steady(0.7, 180, 0.55), suggest: steady(0.3, 25) },
  },
  {
    name: 'tickets',
    version: '2.4.0',
    sdk: 1,
    transport: 'stdio',
    tools: { get_ticket: steady(0.4, 210, 0.4, 0.01), add_comment: steady(0.1, 480) },
  },
  {
    name: 'warehouse',
    version: '7.0.0',
    sdk: 2,
    transport: 'stateful',
    agents: ['invoice-agent'],
    options: { timeoutMs: 15_000, breaker: true, tools: { run_query: { budgetMs: 5_000 } } },
    tools: { run_query: steady(0.25, 1_400, 0.7), list_tables: steady(0.1, 60) },
  },
  {
    name: 'inventory',
    version: '2.0.3',
    sdk: 1,
    transport: 'stateful',
    isProxied: true,
    agents: ['shopping-agent'],
    options: { timeoutMs: 8_000, breaker: true },
    tools: { check_stock: steady(0.5, 120), count_shelf: steady(0.1, 2_000, 0.3) },
  },
  {
    name: 'thumbnails',
    version: '0.4.0',
    sdk: 2,
    transport: 'stateless',
    options: { ephemeral: true, timeoutMs: 5_000 },
    tools: { resize: steady(0.2, 650) },
  },
];

export const ENVIRONMENT = 'demo';
export const CLIENT_NAME = 'support-agent';

export const agentsOf = ({ agents = [CLIENT_NAME] }: DemoServer): string[] => agents;

export const anyOf = <Item>(items: readonly Item[]): Item => items[Math.floor(Math.random() * items.length)]!;
