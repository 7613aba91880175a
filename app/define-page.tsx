import type { ReactNode } from 'react';
import { FailurePage } from '@/components/problem';
import { attempt, type QueryContext } from '@/lib/api/attempt';

export interface PageProps<Segment extends string> {
  params: Promise<Record<Segment, string>>;
  searchParams: Promise<Record<string, string | string[] | undefined>>;
}

type Context<Segment extends string> = QueryContext & { params: Record<Segment, string> };

interface Definition<Segment extends string, Data> {
  /** The names in square brackets in the page's path. */
  segments?: readonly Segment[];
  /** For a page that takes no parameters, so that a link with a bad one still opens it. */
  ignoresQuery?: true;
  load: (context: Context<Segment>) => Promise<Data>;
  render: (data: Data, context: Context<Segment>) => ReactNode;
}

/** A page loads its first data as an API operation would, and shows any failure in place of its view. */
export function definePage<Data, Segment extends string = never>({
  segments = [],
  ignoresQuery,
  load,
  render,
}: Definition<Segment, Data>): (props: PageProps<Segment>) => Promise<ReactNode> {
  return async function Page(props) {
    // Unlike its metadata, a page gets its segments still encoded.
    const encoded = await props.params;
    const params = Object.fromEntries(
      segments.map((key) => [key, decodeURIComponent(encoded[key])]),
    ) as typeof encoded;
    const given = ignoresQuery ? [] : Object.entries(await props.searchParams);
    const query = new URLSearchParams(
      given.flatMap(([key, value = []]) => [value].flat().map((item) => [key, item])),
    );
    const result = await attempt(query, async (shared) => {
      const context = { ...shared, params };
      return render(await load(context), context);
    });
    return 'data' in result ? result.data : <FailurePage {...result} />;
  };
}
