import { execSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('.', import.meta.url)));
rmSync('dist', { recursive: true, force: true });

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const common = {
  absWorkingDir: process.cwd(),
  entryPoints: ['src/index.ts'],
  bundle: true,
  // OpenTelemetry's SDK resolves to CommonJS, whose `require` of Node's modules fails in an application's ESM bundle.
  // So its ESM build goes inside ours. Its API stays outside, to be shared with the application.
  external: Object.keys(manifest.dependencies),
  alias: { debug: './stubs/unused.js', 'proxy-agent-negotiate': './stubs/unused.js' },
  mainFields: ['module', 'main'],
  banner: { js: '/*! Includes parts of OpenTelemetry JS and of proxy-agents: see THIRD-PARTY-LICENSES. */' },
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
const license = readFileSync(fileURLToPath(import.meta.resolve('@opentelemetry/core/LICENSE')), 'utf8');
const agentsLicense = readFileSync(new URL('../LICENSE', import.meta.resolve('https-proxy-agent')), 'utf8');
writeFileSync(
  'dist/THIRD-PARTY-LICENSES',
  `OpenTelemetry JS. Copyright The OpenTelemetry Authors.\n\n${license}\n\nagent-base, http-proxy-agent and https-proxy-agent.\n\n${agentsLicense}`,
);
