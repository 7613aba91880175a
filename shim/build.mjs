import { execSync } from 'node:child_process';
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('.', import.meta.url)));
rmSync('dist', { recursive: true, force: true });

const common = {
  absWorkingDir: process.cwd(),
  entryPoints: ['src/index.ts'],
  bundle: true,
  packages: 'external',
  platform: 'node',
  target: 'node20',
};
await build({ ...common, format: 'esm', outfile: 'dist/index.js' });
await build({ ...common, format: 'cjs', outfile: 'dist/index.cjs' });
await build({ ...common, entryPoints: ['src/cli.ts'], format: 'esm', outfile: 'dist/cli.js' });

execSync('npx tsc -p .', { stdio: 'inherit' });
// TypeScript takes a declaration's module format from the nearest package.json.
cpSync('dist/types', 'dist/types-cjs', { recursive: true });
writeFileSync('dist/types-cjs/package.json', '{ "type": "commonjs" }\n');
cpSync('../LICENSE', 'LICENSE');
