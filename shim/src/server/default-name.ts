import { readFileSync } from 'node:fs';
import path from 'node:path';
import { parseJson, textField } from '../../../protocol/fields.js';
import { processWide } from '../process-wide.js';
import { warnOnce } from '../warn.js';

function packageName(): string | undefined {
  try {
    return textField(parseJson(readFileSync('package.json', 'utf8')), 'name');
  } catch {
    return undefined;
  }
}

/** Names a server after its project, because the name that it gives is a framework's default. */
export function nameOfProject(sharedName: string): string {
  // A stateless server is instrumented anew for each request.
  const name = processWide('project name', () => {
    const { OTEL_SERVICE_NAME: service, VERCEL_PROJECT_PRODUCTION_URL: domain } = process.env;
    return service?.trim() || domain?.trim() || packageName() || path.basename(process.cwd()) || sharedName;
  });
  warnOnce(
    'shared name',
    `"${sharedName}" is the name of every server that sets none, so this one is reported as "${name}". ` +
      'To choose, give createMcpHandler a serverInfo, or instrument() a name',
  );
  return name;
}
