'use client';

import { createContext, type PropsWithChildren, type ReactNode, use } from 'react';
import { type Access, permits, type Role } from '@/lib/model/scopes';

/** The root layout provides this data, which only the server knows. */
interface LayoutData {
  access: Access;
  /** The name of whoever is signed in. */
  person?: string;
  /** The labels are keyed by rule name. */
  ruleLabels: Record<string, string>;
}

const Context = createContext<LayoutData>({ access: 'open', ruleLabels: {} });

export const useAccess = (): Access => use(Context).access;
export const usePerson = (): string | undefined => use(Context).person;

const SCOPES_OF = { viewer: ['read'], responder: ['responder'], admin: [] } as const;

/** Whether the reader has at least this role. It only hides controls: the gate decides what is allowed. */
export const useHasRole = (role: Role): boolean => permits(useAccess(), SCOPES_OF[role]);

export const useRuleLabels = (): LayoutData['ruleLabels'] => use(Context).ruleLabels;

export function LayoutProvider({ children, ...data }: PropsWithChildren<LayoutData>): ReactNode {
  return <Context value={data}>{children}</Context>;
}
