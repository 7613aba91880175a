#!/usr/bin/env node
import { constants } from 'node:os';
import { type Command, parseCommand, USAGE } from './arguments.js';
import { stopAll } from './core/registry.js';
import { STOP_SIGNALS } from './exit.js';
import { version } from './process-wide.js';
import { serveProxy } from './proxy/serve.js';
import { warn } from './warn.js';
import { wrapCommand } from './wrap/child.js';
import type { ProcessExit } from './wrap/server-process.js';
import { wrapUrl } from './wrap/url.js';

function readCommand(): Command {
  try {
    return parseCommand(process.argv.slice(2), process.env);
  } catch (error) {
    warn((error as Error).message.replace(/^tailwatch-mcp: /, ''));
    return process.exit(2);
  }
}

/** Exits as the server did, once stdout is flushed. */
function end(exit: ProcessExit): void {
  process.stdout.write('', () => {
    if ('code' in exit) process.exit(exit.code);
    // A process that a signal ends runs no exit hooks.
    stopAll(!STOP_SIGNALS.includes(exit.signal));
    process.removeAllListeners(exit.signal).removeAllListeners('exit');
    // Node would open its debugger on SIGUSR1, and ignores SIGPIPE.
    if (!['SIGUSR1', 'SIGPIPE'].includes(exit.signal)) process.kill(process.pid, exit.signal);
    process.exit(128 + constants.signals[exit.signal]);
  });
}

const command = readCommand();
if (command.name === 'command') end(await wrapCommand(command.command, command.args, command.options));
else if (command.name === 'url') end(await wrapUrl(command.url, command.headers, command.options));
else if (command.name === 'proxy') end(await serveProxy(command.settings, command.options));
else console.log(command.name === 'help' ? USAGE : version);
