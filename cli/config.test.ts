import { expect, test } from 'vitest';
import { parseCommand } from './config';

test("the default is OTLP's own port on loopback, with embedded data", () => {
  expect(parseCommand([], { DATABASE_URL: ' ' })).toMatchObject({
    address: { host: '127.0.0.1', port: 4318 },
    storage: { kind: 'embedded' },
  });
});

test('the demo never touches the real database', () => {
  expect(
    parseCommand(['Demo', '--host', ' [::1]', '--port=5000'], { DATABASE_URL: 'postgres://db/real' }),
  ).toEqual({
    name: 'demo',
    address: { host: '::1', port: 5000 },
  });
});

test.each([
  [['--host', '0.0.0.0'], {}, 'no sign-in yet'],
  [['--host', '127.example.test'], {}, 'no sign-in yet'],
  [['--host', ''], {}, 'no sign-in yet'],
  [[], { TAILWATCH_PUBLIC_URL: 'https://watch.example.test' }, 'no sign-in yet'],
  [['--port', '70000'], {}, '--port must be a number'],
  [['--prot', '1'], {}, "Unknown option '--prot'"],
  [['serve'], {}, '"serve" is not a command'],
  [['demo', '--data', 'x'], {}, 'throwaway data'],
  [['--data', 'x'], { DATABASE_URL: 'postgres://db/a' }, 'set only one'],
  [[], { DATABASE_URL: 'mysql://db/a' }, 'must look like postgres://'],
])('%j with %j is refused', (args, env, message) => {
  expect(() => parseCommand(args, env)).toThrow(message);
});
