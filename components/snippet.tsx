import { type ReactNode, useState } from 'react';
import { Button, type ButtonProps } from './controls';

export function CopyButton({ text, children, ...button }: ButtonProps & { text: string }): ReactNode {
  const [result, setResult] = useState<string>();
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      setResult('Copied');
    } catch {
      setResult('The browser refused');
    }
  };
  return (
    <Button onClick={() => void copy()} onBlur={() => setResult(undefined)} {...button}>
      {result ?? children}
    </Button>
  );
}

export function Snippet({ children }: { children: string }): ReactNode {
  return (
    <div className="mt-2 flex items-start gap-2 rounded-md border border-line bg-page p-3 max-sm:flex-col">
      <pre className="min-w-0 flex-1 font-mono text-[0.8125rem] wrap-anywhere whitespace-pre-wrap">
        {children}
      </pre>
      <CopyButton text={children} className="tag py-0.5 hover:text-ink">
        Copy
      </CopyButton>
    </div>
  );
}
