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

/** Drizzle's own error quotes the whole query and every value in it. */
export function innermost(error: unknown): unknown {
  if (error instanceof AggregateError) return innermost(error.errors[0]);
  return error instanceof Error && error.cause ? innermost(error.cause) : error;
}

export function rootCause(error: unknown): string {
  const cause = innermost(error);
  return cause instanceof Error ? cause.message : String(cause);
}

/** The innermost message, and the frames of each error around it. */
export function stackOf(error: unknown): string {
  const frames: string[] = [];
  for (let link = error; link instanceof Error; link = link.cause) {
    const stack = link.stack ?? '';
    const lines = stack.slice(stack.indexOf(link.message) + link.message.length).split('\n');
    frames.unshift(...lines.filter((line) => line.startsWith('    at ')));
  }
  return [rootCause(error), ...frames].join('\n');
}
