import { existsSync } from 'node:fs';
import path from 'node:path';
import { install, run } from './steps.mjs';

function findChromium() {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const places = names.flatMap((name) =>
    process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, name)),
  );
  return process.env.CHROMIUM_PATH || places.find((place) => existsSync(place));
}

/** Returns the browser's path, or nothing if it is Playwright's own. */
function ensureChromium() {
  if (findChromium()) return findChromium();
  const isDebianRoot = process.getuid?.() === 0 && existsSync('/etc/debian_version');
  if (isDebianRoot)
    run('apt-get update && apt-get install -y chromium', { DEBIAN_FRONTEND: 'noninteractive' });
  else run('playwright install chromium');
  return findChromium();
}

install();
const CHROMIUM_PATH = ensureChromium() ?? '';
await import('./build.mjs');
run('npm run --silent lint');
run('npm run --silent types');
run('vitest run --project unit --project shim --project app');
run('playwright test', { CHROMIUM_PATH });
// Last and alone: it keeps both cores busy.
run('vitest run --project package');
