#!/usr/bin/env node
import { rootCause } from '../lib/errors';
import { version } from '../package.json';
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
  if (command.name !== 'serve' && command.name !== 'demo')
    return console.log(command.name === 'help' ? USAGE : version);

  // The listeners stay: under npm, one Ctrl-C arrives twice.
  const stopped = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  if (command.name === 'demo') {
    const url = await demo(command.address, cleanups);
    console.log(
      'Tailwatch is at %s\nTwelve example servers are starting: watch billing. Ctrl-C deletes the data.',
      url,
    );
  } else {
    const { url, description } = await serve(command.address, command.storage, cleanups);
    console.log('Tailwatch is at %s\nData: %s', url, description);
  }
  await stopped;
}

await run().catch(explain);
for (const cleanup of cleanups.toReversed()) await Promise.resolve().then(cleanup).catch(explain);
process.exit();
