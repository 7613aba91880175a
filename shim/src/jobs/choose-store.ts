import { homedir } from 'node:os';
import path from 'node:path';
import { getOrCreate } from '../collections.js';
import { processWide } from '../process-wide.js';
import type { JobSettings } from './definition.js';
import { FileStore } from './file-store.js';
import type { JobStore } from './store.js';

/** Platforms on which the next request may reach another machine set these variables. */
const SERVERLESS = ['AWS_LAMBDA_FUNCTION_NAME', 'K_SERVICE', 'VERCEL', 'NETLIFY', 'FUNCTIONS_WORKER_RUNTIME'];
const REPLICATED = [
  'KUBERNETES_SERVICE_HOST',
  'ECS_CONTAINER_METADATA_URI_V4',
  'CONTAINER_APP_NAME',
  'FLY_APP_NAME',
  'DYNO',
];

const fileStores = processWide('file stores', () => new Map<string, FileStore>());

export const isServerless = (env: NodeJS.ProcessEnv): boolean => SERVERLESS.some((name) => env[name]);

export function requireStore({ name, store, stateDir }: JobSettings, setting: string | undefined): void {
  if (!setting || store || stateDir) return;
  throw new TypeError(
    `tailwatch-mcp: the job "${name}" needs a store, because ${setting} is set. Another instance would answer ` +
      '"unknown id", and the job be paid for twice. Pass store: postgresJobStore(pool), or a stateDir if there ' +
      'is one instance with a lasting disk.',
  );
}

export function chooseStore(settings: JobSettings, env: NodeJS.ProcessEnv): JobStore {
  const platformVariable = [...SERVERLESS, ...REPLICATED].find((name) => env[name]);
  requireStore(settings, platformVariable);
  if (settings.store) return settings.store;
  // A host's configuration file is read by no shell, so nothing else expands a tilde.
  const given = settings.stateDir?.trim().replace(/^~(?=$|[/\\])/, () => homedir());
  const root = path.resolve(
    given ?? path.join(env.XDG_STATE_HOME || path.join(homedir(), '.local', 'state'), 'tailwatch-mcp'),
  );
  return getOrCreate(fileStores, root, () => new FileStore(root));
}
