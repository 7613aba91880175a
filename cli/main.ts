#!/usr/bin/env node
import { viewOfEntry } from '../lib/alerts/servers/entry';
import { viewOfChannel } from '../lib/alerts/settings/channel';
import { loadAlertConfig } from '../lib/alerts/settings/config';
import { runtime } from '../lib/api/runtime';
import { rootCause } from '../lib/model/errors';
import { version } from '../package.json';
import { printAdvice } from './advise';
import { runExport, runImport } from './backup';
import { parseCommand, USAGE } from './config';
import { demo } from './demo';
import { CALLBACK_PATH } from './http/sign-in';
import { startReloading } from './reloading';
import { type Cleanups, serve } from './serve';
import { printToken } from './token';

// A database that has stalled must not keep the process from ending.
const EXIT_WITHIN_MS = 15_000;

const cleanups: Cleanups = [];

function explain(error: unknown): void {
  const message = error instanceof Error && error.cause ? `${error.message.split('\n')[0]}: ` : '';
  console.error('tailwatch: %s', message + rootCause(error));
  process.exitCode = 1;
}

async function run(): Promise<void> {
  const command = parseCommand(process.argv.slice(2), process.env);
  if (command.name === 'advise') {
    process.exitCode = await printAdvice(command.args, process.env).catch(
      (error: unknown) => (explain(error), 2),
    );
    return;
  }
  if (command.name === 'token') return printToken(command.args, process.env);
  if ('file' in command) return (command.name === 'export' ? runExport : runImport)(command, cleanups);
  if (!('configFile' in command)) return console.log(command.name === 'help' ? USAGE : version);
  const config = loadAlertConfig(command.configFile, process.env);
  if (command.name === 'check') {
    const { rules, channels, servers, heartbeatUrl } = config;
    return console.log(
      JSON.stringify(
        {
          rules,
          channels: channels.map(viewOfChannel),
          servers: servers.map(viewOfEntry),
          heartbeat: !!heartbeatUrl,
        },
        null,
        2,
      ),
    );
  }

  // The listeners are never removed, since under npm one Ctrl-C arrives twice.
  const stopped = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  if (command.name === 'demo') {
    const url = await demo(command.address, config, cleanups);
    console.log(
      'Tailwatch is at %s\nSixteen example servers are starting: watch billing and checkout. Ctrl-C deletes the data.',
      url,
    );
  } else {
    const { url, description, grpc } = await serve(command.address, command.storage, config, cleanups);
    const { oidc, publicUrl = url } = command.address.signIn ?? {};
    const through = oidc
      ? `, through ${oidc.issuer}, with the redirect URI ${publicUrl}${CALLBACK_PATH}`
      : '';
    const signIn = command.address.signIn ? `on${through}` : 'off, so only this machine is served';
    const overGrpc = grpc.port ? `port ${grpc.port}` : grpc.problem ? `off, since ${grpc.problem}` : 'off';
    console.log(
      'Tailwatch is at %s\nOTLP over gRPC: %s\nData: %s\nSign-in: %s',
      url,
      overGrpc,
      description,
      signIn,
    );
  }
  cleanups.push(...startReloading(runtime(), command.configFile));
  await stopped;
}

await run().catch(explain);
setTimeout(() => {
  explain('the database did not let go in time. Whatever was acknowledged is stored');
  process.exit();
}, EXIT_WITHIN_MS);
for (const cleanup of cleanups.toReversed()) await Promise.resolve().then(cleanup).catch(explain);
// Writes to a pipe are asynchronous, so exiting at once could cut the output short.
process.stdout.write('', () => process.exit());
