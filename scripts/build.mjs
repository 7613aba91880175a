import { mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import path from 'node:path';
import { ifStale, root, run } from './steps.mjs';

const inRoot = (...parts) => path.join(root, ...parts);
const SHIM = [
  'protocol',
  'shim/src',
  'shim/stubs',
  'shim/package.json',
  'shim/build.mjs',
  'shim/README.md',
  'package-lock.json',
];

await ifStale({ stamp: 'public/downloads/.stamp', inputs: SHIM, outputs: ['shim/dist/index.js'] }, () => {
  const downloads = inRoot('public', 'downloads');
  rmSync(downloads, { recursive: true, force: true });
  mkdirSync(downloads, { recursive: true });
  run('node shim/build.mjs');
  // The flags undo settings that a surrounding npm command passes down.
  run(
    'npm pack ./shim --pack-destination public/downloads --ignore-scripts --dry-run=false --json=false --silent 1>&2',
  );
  renameSync(path.join(downloads, readdirSync(downloads)[0]), path.join(downloads, 'tailwatch-mcp.tgz'));
});

await ifStale(
  {
    stamp: 'dist/.stamp',
    inputs: [...SHIM, 'cli', 'lib', 'examples', 'scripts', 'package.json'],
    outputs: [],
  },
  async () => {
    const { build } = await import('esbuild');
    const { default: manifest } = await import('../package.json', { with: { type: 'json' } });
    rmSync(inRoot('dist'), { recursive: true, force: true });
    const common = {
      absWorkingDir: root,
      bundle: true,
      splitting: true,
      format: 'esm',
      platform: 'node',
      target: 'node20',
      external: Object.keys(manifest.dependencies),
    };
    await build({
      ...common,
      entryPoints: {
        main: 'cli/main.ts',
        embedded: 'lib/store/db/embedded/worker.ts',
        decoder: 'lib/ingest/otlp/decode-worker.ts',
        probes: 'lib/ingest/probes/worker.ts',
      },
      outdir: 'dist/cli',
    });
    // The shim is bundled in, since an installed package cannot depend on a workspace.
    const examples = ['examples/*.ts', 'examples/demo/run.ts', 'examples/demo/server.ts'];
    await build({
      ...common,
      entryPoints: [...examples, { in: 'shim/src/cli.ts', out: 'wrapper' }],
      outdir: 'dist/examples',
      outbase: 'examples',
    });
  },
);

const PAGES = ['app', 'components', 'lib', 'next.config.mjs', 'postcss.config.mjs'];
await ifStale({ stamp: '.next/.stamp', inputs: [...SHIM, ...PAGES], outputs: ['.next/BUILD_ID'] }, () => {
  run('next build 1>&2', { NEXT_TELEMETRY_DISABLED: '1', NODE_ENV: 'production' });
});
