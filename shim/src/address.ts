import path from 'node:path';
import { scrub } from '../../protocol/scrub.js';

const LAUNCHERS =
  /^(node|npx|pnpx|bunx?|deno|tsx|python[\d.]*|uvx?|pipx|java|dotnet|docker|env|sh|bash)(\.(exe|cmd))?$/i;
const SUBCOMMANDS = new Set(['run', 'exec', 'tool']);
const MAX_LENGTH = 100;

/** Names a server that has not given its own name. Of the command line it uses only a program's name. */
export function nameOfCommand(command: string, args: readonly string[] = []): string {
  const own = path.basename(command);
  // An option's value could be a secret, so only flags that take no value are skipped.
  const first = args.find(
    (arg) => !SUBCOMMANDS.has(arg) && !['-y', '--yes', '-m', '-u', '-jar', '-i', '--rm'].includes(arg),
  );
  const program =
    LAUNCHERS.test(own) && first && /^[\w@./\\:~][\w@./\\:~ -]*$/.test(first) ? path.basename(first) : own;
  return scrub(program, MAX_LENGTH);
}

/** The name is only the host, since a path or a query can hold a key. */
export const nameOfUrl = (url: URL): string => url.host;
