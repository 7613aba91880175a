import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { settingsChangeSchema } from '../lib/alerts/servers/entry';
import { changeSettings } from '../lib/alerts/servers/stored';
import type { AlertConfig } from '../lib/alerts/settings/setup';
import { runtime } from '../lib/api/runtime';
import type { ServerName } from '../lib/model/names';
import { packagePath } from '../lib/model/paths';
import { createToken } from '../lib/store/access/tokens';
import type { Address } from './config';
import { type Cleanups, serve } from './serve';

export async function demo(address: Address, config: AlertConfig, cleanups: Cleanups): Promise<string> {
  const directory = mkdtempSync(path.join(tmpdir(), 'tailwatch-demo-'));
  cleanups.push(() => rmSync(directory, { recursive: true, force: true }));
  const { url, db } = await serve(address, { kind: 'embedded', directory }, config, cleanups);

  const { token } = await createToken(db, { name: 'The demo fleet', scope: 'ingest' }, Date.now());
  const env = { ...process.env, TAILWATCH_TOKEN: token };
  // The fleet ends when this channel closes, so not even a kill -9 leaves it behind.
  const fleet = fork(packagePath('dist/examples/demo/run.js'), [url, directory], { env });
  fleet.on('message', ({ name, environment, ...change }: ServerName) => {
    changeSettings(db, runtime().alerting, { name, environment }, settingsChangeSchema.parse(change)).catch(
      runtime().report,
    );
  });
  const ended = once(fleet, 'exit');
  cleanups.push(() => {
    if (fleet.connected) fleet.disconnect();
    return ended;
  });
  return url;
}
