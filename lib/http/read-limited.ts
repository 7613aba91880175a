/** The request's bytes. Reading stops at the limit, whatever the headers claim. */
export async function readLimited(request: Request, limit: number, tooLarge: () => Error): Promise<Buffer> {
  if (Number(request.headers.get('content-length')) > limit) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  const reader = request.body?.getReader();
  for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
    size += next.value.length;
    if (size > limit) throw tooLarge();
    chunks.push(next.value);
  }
  return Buffer.concat(chunks);
}
