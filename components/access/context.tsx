'use client';

import { createContext, type ReactNode, use } from 'react';
import type { Access } from '@/lib/model/scopes';

const Context = createContext<Access>('open');

export const useAccess = (): Access => use(Context);

export function AccessProvider({ access, children }: { access: Access; children: ReactNode }): ReactNode {
  return <Context value={access}>{children}</Context>;
}
