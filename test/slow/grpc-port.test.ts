import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { expect, onTestFinished, test } from 'vitest';
import { startDashboard } from '../support/command';
import { exportWith } from '../support/sdk-spans';
import { createDatabase } from '../support/store';

test('a dashboard receives gRPC, and a second one that finds the port busy says so and serves', async () => {
  const env = { DATABASE_URL: await createDatabase() };
  const start = async (...flags) => {
    const dashboard = await startDashboard(flags, { env });
    onTestFinished(() => dashboard.stop('SIGKILL'));
    return dashboard;
  };
  const first = await start();
  const { port } = (await first.get('/api/v1/status')).grpc;
  const exporter = new OTLPTraceExporter({ url: `http://127.0.0.1:${port}` });
  onTestFinished(() => exporter.shutdown());
  expect(await exportWith(exporter)).toEqual({ code: 0 });
  expect((await first.get('/api/v1/status')).sources).toMatchObject([{ service: 'docs', accepted: 1 }]);

  const second = await start('--grpc-port', String(port));
  const problem = `port ${port} is in use`;
  expect((await second.get('/api/v1/status')).grpc).toEqual({ port: null, problem });
  expect(second.output.stderr).toContain(problem);
  expect([await first.stop(), first.output.stderr]).toEqual([[0, null], '']);
});
