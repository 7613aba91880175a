/** Next's start-up hook. With TAILWATCH_TRACE_ENDPOINT set, the dashboard traces its own requests. */
export async function register(): Promise<void> {
  const url = process.env.TAILWATCH_TRACE_ENDPOINT?.trim();
  if (process.env.NEXT_RUNTIME === 'nodejs' && url)
    await (await import('./lib/api/self-tracing')).traceTo(url);
}
