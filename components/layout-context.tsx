'use client';

import { createContext, type PropsWithChildren, type ReactNode, use } from 'react';
import type { Access } from '@/lib/model/scopes';

/** The root layout provides this data, which only the server knows. */
interface LayoutData {
  access: Access;
  /** The labels are keyed by rule name. */
  ruleLabels: Record<string, string>;
}

const Context = createContext<LayoutData>({ access: 'open', ruleLabels: {} });

export const useAccess = (): Access => use(Context).access;
export const useRuleLabels = (): LayoutData['ruleLabels'] => use(Context).ruleLabels;

export function LayoutProvider({ children, ...data }: PropsWithChildren<LayoutData>): ReactNode {
  return <Context value={data}>{children}</Context>;
}
