/** Gives a function that waits for a read which starts after its call. Callers that wait together share one read. */
export function freshRead(read: () => Promise<void>): () => Promise<void> {
  let reading: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () =>
    (next ??= reading.then(() => {
      next = undefined;
      const done = read();
      reading = done.catch(() => {});
      return done;
    }));
}
