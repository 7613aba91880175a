'use client';

import { createContext, type ReactNode, use } from 'react';

const Context = createContext<Record<string, string>>({});

/** Each rule's label, by its name. The layout provides them, since the rules themselves are server code. */
export const useRuleLabels = (): Record<string, string> => use(Context);

export function RuleLabelsProvider({
  labels,
  children,
}: {
  labels: Record<string, string>;
  children: ReactNode;
}): ReactNode {
  return <Context value={labels}>{children}</Context>;
}
