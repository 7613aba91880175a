/** A request that cannot be answered as it stands. The message names the cause. */
export class RequestError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

/** The innermost cause. Drizzle's own message quotes the whole query and every value in it. */
export function rootCause(error: unknown): string {
  let cause = error;
  while (cause instanceof Error && cause.cause) cause = cause.cause;
  if (cause instanceof AggregateError) return rootCause(cause.errors[0]);
  return cause instanceof Error ? cause.message : String(cause);
}
