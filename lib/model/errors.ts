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

/** Unwraps an error's causes, since Drizzle's own error quotes the whole query and every value in it. */
export function innermost(error: unknown): unknown {
  if (error instanceof AggregateError) return innermost(error.errors[0]);
  return error instanceof Error && error.cause ? innermost(error.cause) : error;
}

export function rootCause(error: unknown): string {
  const cause = innermost(error);
  return cause instanceof Error ? cause.message : String(cause);
}

/** The stack frames of an error and of its causes, innermost first, without their messages. */
export function framesOf(error: unknown): string[] {
  if (!(error instanceof Error)) return [];
  const { stack = '', message, cause } = error;
  const lines = stack.slice(stack.indexOf(message) + message.length).split('\n');
  return [...framesOf(cause), ...lines.filter((line) => line.startsWith('    at '))];
}
