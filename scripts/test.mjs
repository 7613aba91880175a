import { existsSync } from 'node:fs';
import { findChromium } from './chromium.mjs';
import { install, run } from './steps.mjs';

function ensureChromium() {
  if (findChromium()) return;
  const isDebianRoot = process.getuid?.() === 0 && existsSync('/etc/debian_version');
  if (isDebianRoot)
    run('apt-get update && apt-get install -y chromium', { DEBIAN_FRONTEND: 'noninteractive' });
  else run('playwright install chromium');
}

install();
ensureChromium();
await import('./build.mjs');
run('npm run --silent lint');
run('npm run --silent types');
run('vitest run --project unit --project shim --project app');
run('playwright test --grep-invert @slow');
