export type SearchParams = Promise<Record<string, string | string[] | undefined>>;

export async function toUrlParams(searchParams: SearchParams): Promise<URLSearchParams> {
  const pairs = Object.entries(await searchParams);
  return new URLSearchParams(pairs.flatMap(([key, value = []]) => [value].flat().map((item) => [key, item])));
}
