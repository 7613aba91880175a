import { getOrCreate } from '../../collections.js';
import { processWide } from '../../process-wide.js';
import { admitLegacyTasks, admitModernTasks, interceptHandler } from '../../sdk/internals.js';
import type { Protocol } from '../../sdk/shapes.js';
import type { JobActions } from '../actions.js';
import { legacyHandlers } from './legacy.js';
import { modernHandlers } from './modern.js';
import { ServedJobs } from './served-jobs.js';

const servers = processWide('served jobs', () => new WeakMap<Protocol, ServedJobs>());

function hook(protocol: Protocol): ServedJobs {
  const served = new ServedJobs();
  const handlers = admitLegacyTasks(protocol)
    ? legacyHandlers(served, protocol)
    : admitModernTasks(protocol)
      ? modernHandlers(served, protocol)
      : undefined;
  // These lie inside `instrument`'s hooks, whichever came first, so that it sees what the client will.
  for (const [method, around] of Object.entries(handlers?.around ?? {}))
    interceptHandler(
      protocol,
      method,
      (next) => next && ((request, context) => around(request, context, next)),
      'innermost',
    );
  for (const [method, answer] of Object.entries(handlers?.answer ?? {}))
    interceptHandler(
      protocol,
      method,
      (own) => (request, context) => answer(request, context, own),
      'innermost',
    );
  return served;
}

/** Serves a kind of job as native tasks too, in the form that the server's SDK has, if it has one. */
export function serveAsTasks(protocol: Protocol, actions: JobActions): void {
  getOrCreate(servers, protocol, () => hook(protocol)).kinds.push(actions);
}
