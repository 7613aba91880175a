import { expect, test } from 'vitest';
import { parseCommand } from '../arguments';
import { hostFor } from './hosts';

const settingsOf = (flags) => parseCommand(['proxy', ...flags.split(' ')], {}).settings;

test.each([
  ['8000', '127.0.0.1'],
  [':8000', '127.0.0.1'],
  ['0.0.0.0:8000', '0.0.0.0'],
  ['[::1]:8000', '::1'],
  ['http://LocalHost:8000/', 'localhost'],
])('--listen %s is on %s', (given, host) => {
  expect(settingsOf(`--listen ${given} --upstream localhost:8001/`).listen).toEqual({ host, port: 8000 });
});

test.each([
  ['--upstream http://a', '--listen must be a port'],
  ['--listen 70000 --upstream http://a', '--listen must be a port'],
  ['--listen 1', '--upstream must be'],
  ['--listen 1 --upstream 8001', '--upstream must be'],
  ['--listen 1 --upstream http://a/mcp', "no path, since callers' paths pass unchanged. Give http://a"],
  ['--listen 1 --upstream http://me:secret@a', 'cannot hold a user'],
  ['--listen 0.0.0.0:80 --upstream http://localhost', 'the same address'],
  ['--listen 1 --upstream http://a --header a:b', '--header is not for proxy'],
  ['--listen 1 --upstream http://a --max-streams 0', '--max-streams must be a whole number'],
])('%s is refused', (flags, reason) => {
  expect(() => settingsOf(flags)).toThrow(reason);
});

test.each([
  ['127.0.0.1:1', 'LOCALHOST:9', '127.0.0.1:1'],
  ['127.0.0.1:1', 'ours.example.:443', '127.0.0.1:1'],
  ['127.0.0.1:1', 'evil.example', 'evil.example'],
  ['127.0.0.1:1', '127.0.0.1.evil.example', '127.0.0.1.evil.example'],
  ['far.example', '[::1]:9', 'far.example'],
  ['far.example', '10.0.0.1:9', 'far.example'],
  ['far.example', 'proxy:9', 'far.example'],
  ['far.example', 'mcp.tools.svc.cluster.local', 'far.example'],
  ['far.example', 'evil.example', undefined],
  ['far.example', 'localhost@evil.example', undefined],
])('the server %s gets the Host %s as %s', (upstream, given, host) => {
  const settings = settingsOf(`--listen 9 --upstream ${upstream} --allow-host https://Ours.example/`);
  expect([hostFor(given, settings), hostFor(given, { ...settings, preservesHost: true })]).toEqual([
    host,
    given,
  ]);
});
