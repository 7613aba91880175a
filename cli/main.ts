#!/usr/bin/env node
import { viewOfChannel } from '../lib/alerts/settings/channel';
import { loadAlertConfig } from '../lib/alerts/settings/config';
import { rootCause } from '../lib/errors';
import { version } from '../package.json';
import { printAdvice } from './advise';
import { parseCommand, USAGE } from './config';
import { demo } from './demo';
import { type Cleanups, serve } from './serve';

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
  if (!('configFile' in command)) return console.log(command.name === 'help' ? USAGE : version);
  const config = loadAlertConfig(command.configFile, process.env);
  if (command.name === 'check') {
    const { rules, channels, heartbeatUrl } = config;
    return console.log(
      JSON.stringify({ rules, channels: channels.map(viewOfChannel), heartbeat: !!heartbeatUrl }, null, 2),
    );
  }

  // The listeners stay: under npm, one Ctrl-C arrives twice.
  const stopped = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  if (command.name === 'demo') {
    const url = await demo(command.address, config, cleanups);
    console.log(
      'Tailwatch is at %s\nFourteen example servers are starting: watch billing and checkout. Ctrl-C deletes the data.',
      url,
    );
  } else {
    const { url, description } = await serve(command.address, command.storage, config, cleanups);
    console.log('Tailwatch is at %s\nData: %s', url, description);
  }
  await stopped;
}

await run().catch(explain);
for (const cleanup of cleanups.toReversed()) await Promise.resolve().then(cleanup).catch(explain);
// A pipe takes its output later, which exiting at once would cut short.
process.stdout.write('', () => process.exit());
