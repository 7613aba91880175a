import { homedir } from 'node:os';
import path from 'node:path';
import { processWide } from '../process-wide.js';
import type { JobSettings } from './definition.js';
import { FileStore } from './file-store.js';
import type { JobStore } from './store.js';

type Env = Record<string, string | undefined>;

/** Variables that platforms set, where the next request may reach another machine. */
const SERVERLESS = ['AWS_LAMBDA_FUNCTION_NAME', 'K_SERVICE', 'VERCEL', 'NETLIFY', 'FUNCTIONS_WORKER_RUNTIME'];
const REPLICATED = [
  'KUBERNETES_SERVICE_HOST',
  'ECS_CONTAINER_METADATA_URI_V4',
  'CONTAINER_APP_NAME',
  'FLY_APP_NAME',
  'DYNO',
];

const fileStores = processWide('file stores', () => new Map<string, FileStore>());

export const isServerless = (env: Env): boolean => SERVERLESS.some((name) => env[name]);

export function requireStore({ name, store, stateDir }: JobSettings, sign: string | undefined): void {
  if (!sign || store || stateDir) return;
  throw new TypeError(
    `tailwatch-mcp: the job "${name}" needs a store, because ${sign} is set. Another instance would answer ` +
      '"unknown id", and the job be paid for twice. Pass store: postgresJobStore(pool), or a stateDir if there ' +
      'is one instance with a lasting disk.',
  );
}

export function chooseStore(settings: JobSettings, env: Env): JobStore {
  requireStore(
    settings,
    [...SERVERLESS, ...REPLICATED].find((name) => env[name]),
  );
  if (settings.store) return settings.store;
  // A host's configuration file is read by no shell, so nothing else expands a tilde.
  const given = settings.stateDir?.trim().replace(/^~(?=$|[/\\])/, () => homedir());
  const root = path.resolve(
    given ?? path.join(env.XDG_STATE_HOME || path.join(homedir(), '.local', 'state'), 'tailwatch-mcp'),
  );
  const store = fileStores.get(root) ?? new FileStore(root);
  fileStores.set(root, store);
  return store;
}
