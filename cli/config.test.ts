import { expect, test } from 'vitest';
import { parseCommand, storageSettingsOf } from './config';

test("the default is OTLP's own port on loopback, with embedded data", () => {
  expect(parseCommand([], { DATABASE_URL: ' ' })).toMatchObject({
    address: { host: '127.0.0.1', port: 4318, grpcPort: 4317 },
    storage: { kind: 'embedded' },
  });
});

test('the demo never touches the real database', () => {
  expect(
    parseCommand(['Demo', '--host', ' [::1]', '--port=5000'], { DATABASE_URL: 'postgres://db/real' }),
  ).toEqual({
    name: 'demo',
    address: { host: '::1', port: 5000, grpcPort: 0 },
  });
});

test.each([
  [['--port', '5000'], {}, 4317],
  [['--port', '0'], { TAILWATCH_GRPC_PORT: ' ' }, 0],
  [[], { TAILWATCH_GRPC_PORT: ' Off\r' }, 'off'],
  [['demo', '--grpc-port', '5001'], { TAILWATCH_GRPC_PORT: 'off' }, 5001],
])('with %j and %j the gRPC port is %j', (args, env, grpcPort) => {
  expect(parseCommand(args, env).address.grpcPort).toBe(grpcPort);
});

test('a public address and a password are taken as people paste them', () => {
  const env = {
    TAILWATCH_PUBLIC_URL: ' HTTPS://Watch.Example.test:443/ ',
    TAILWATCH_ADMIN_PASSWORD: 'long enough\r\n',
  };
  expect(parseCommand([], env).address.signIn).toEqual({
    publicUrl: 'https://watch.example.test',
    password: 'long enough',
    sessionMs: 30 * 86_400_000,
  });
});

test.each([
  [['--host', '0.0.0.0'], { TAILWATCH_ADMIN_PASSWORD: ' ' }, 'no default password'],
  [['--host', '127.example.test'], {}, 'no default password'],
  [['--host', ''], {}, '--host needs an address'],
  [[], { TAILWATCH_PUBLIC_URL: 'https://watch.example.test' }, 'no default password'],
  [[], { TAILWATCH_ADMIN_PASSWORD: 'short' }, 'at least 8 characters'],
  [[], { TAILWATCH_PUBLIC_URL: 'https://example.test/watch' }, 'with no path'],
  [[], { TAILWATCH_PUBLIC_URL: 'example.test' }, 'must look like https://'],
  [['--port', '70000'], {}, '--port must be a number'],
  [[], { TAILWATCH_GRPC_PORT: 'no' }, 'TAILWATCH_GRPC_PORT must be a number from 0 to 65535, or off'],
  [['--prot', '1'], {}, "Unknown option '--prot'"],
  [['serve'], {}, '"serve" is not a command'],
  [['demo', '--data', 'x'], {}, 'throwaway data'],
  [['--data', 'x'], { DATABASE_URL: 'postgres://db/a' }, 'set only one'],
  [[], { DATABASE_URL: 'postgres://me:pass/word@db/a' }, 'must look like postgres://'],
  [[], { DATABASE_URL: 'mysql://db/a' }, 'must look like postgres://'],
])('%j with %j is refused', (args, env, message) => {
  expect(() => parseCommand(args, env)).toThrow(message);
});

test.each([
  [' 14d ', '100GB', 14, 100e9],
  ['30 Days', '1.5 TiB', 30, 1.5 * 2 ** 40],
  ['2', '500m', 2, 500e6],
  ['', '', undefined, undefined],
])(
  'a retention of "%s" and a disk of "%s" are understood',
  (TAILWATCH_RETENTION, TAILWATCH_DISK_SIZE, retentionDays, diskBytes) => {
    expect(storageSettingsOf({ TAILWATCH_RETENTION, TAILWATCH_DISK_SIZE })).toEqual({
      retentionDays,
      diskBytes,
    });
  },
);

test.each([
  ['TAILWATCH_RETENTION', '1d'],
  ['TAILWATCH_RETENTION', '36h'],
  ['TAILWATCH_RETENTION', '365'],
  ['TAILWATCH_DISK_SIZE', '100'],
])('%s=%s is refused by name', (name, value) => {
  expect(() => storageSettingsOf({ [name]: value })).toThrow(new RegExp(`^${name} must .*"${value}"`));
});
