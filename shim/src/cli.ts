#!/usr/bin/env node
import { constants } from 'node:os';
import { stopAll } from './core/registry.js';
import { version } from './version.js';
import { type Command, parseCommand, USAGE } from './wrap/arguments.js';
import { type ProcessExit, wrapCommand } from './wrap/child.js';
import { wrapUrl } from './wrap/url.js';

function readCommand(): Command {
  try {
    return parseCommand(process.argv.slice(2), process.env);
  } catch (error) {
    console.error('%s', `tailwatch-mcp: ${(error as Error).message.replace(/^tailwatch-mcp: /, '')}`);
    return process.exit(2);
  }
}

/** Ends as the server did, once the host has all that was written. */
function end(exit: ProcessExit): void {
  process.stdout.write('', () => {
    if ('code' in exit) process.exit(exit.code);
    // No exit hook runs under a signal.
    stopAll(!['SIGINT', 'SIGTERM', 'SIGHUP'].includes(exit.signal));
    process.removeAllListeners(exit.signal).removeAllListeners('exit');
    // Node would open its debugger on the one, and ignores the other.
    if (!['SIGUSR1', 'SIGPIPE'].includes(exit.signal)) process.kill(process.pid, exit.signal);
    process.exit(128 + constants.signals[exit.signal]);
  });
}

const command = readCommand();
if (command.name === 'command') end(await wrapCommand(command.command, command.args, command.options));
else if (command.name === 'url') end(await wrapUrl(command.url, command.headers, command.options));
else console.log(command.name === 'help' ? USAGE : version);
