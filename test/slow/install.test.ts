import { cpSync, existsSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { test } from 'vitest';
import { expectToServe, install, ROOT, run, scratch } from '../support/install';

test('installed from a git URL, it builds itself and serves', async ({ expect }) => {
  // A repository of the files as they are now, committed or not.
  const repository = path.join(scratch, 'repository');
  const files = (
    await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
  ).split('\0');
  for (const file of files.filter((name) => name && existsSync(path.join(ROOT, name))))
    cpSync(path.join(ROOT, file), path.join(repository, file));
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  await run(
    repository,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@localhost',
    '-c',
    'commit.gpgsign=false',
    'commit',
    '-m',
    'test',
  );
  const project = await install('cloned', `git+${pathToFileURL(repository).href}`);
  await expectToServe(project, expect);
  expect(existsSync(path.join(project, 'node_modules/tailwatch/dist/examples/demo/server.js'))).toBe(true);
});
