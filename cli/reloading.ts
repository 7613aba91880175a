import { statSync } from 'node:fs';
import { ConfigReloader } from '../lib/alerts/settings/reload';
import type { Runtime } from '../lib/api/runtime';
import { repeat } from './background';

const CHECK_EVERY_MS = 500;

/** Starts the loop that reloads the configuration file, and returns what stops it. A pipe can be read only once. */
export function startReloading(
  { db, alerting, now, report }: Runtime,
  file: string | undefined,
): (() => unknown)[] {
  if (file === undefined || statSync(file, { throwIfNoEntry: false })?.isFile() === false) return [];
  const reloader = new ConfigReloader(db, alerting, file, process.env, report);
  return [repeat(CHECK_EVERY_MS, () => reloader.check(now()), report)];
}
