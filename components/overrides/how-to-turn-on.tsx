import type { ReactNode } from 'react';

export function HowToTurnOn(): ReactNode {
  return (
    <>
      To turn overrides on, pass <code className="whitespace-nowrap">control: true</code> to the shim or the
      client guard, or <code className="whitespace-nowrap">--control</code> to the wrapper or the proxy.
    </>
  );
}
