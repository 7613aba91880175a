import { type ReactNode, useState } from 'react';

export function CopyButton({
  text,
  label = 'Copy',
  className,
}: {
  text: () => string;
  label?: string;
  className: string;
}): ReactNode {
  const [result, setResult] = useState<string>();
  const copy = async (): Promise<void> => navigator.clipboard.writeText(text());
  return (
    <button
      type="button"
      onClick={() =>
        void copy().then(
          () => setResult('Copied'),
          () => setResult('The browser refused'),
        )
      }
      onBlur={() => setResult(undefined)}
      className={className}
    >
      {result ?? label}
    </button>
  );
}

export function Snippet({ children }: { children: string }): ReactNode {
  return (
    <div className="mt-2 flex items-start gap-2 rounded-md border border-line bg-page p-3">
      <pre className="min-w-0 flex-1 font-mono text-[13px] wrap-anywhere whitespace-pre-wrap">{children}</pre>
      <CopyButton text={() => children} className="tag py-0.5 hover:text-ink" />
    </div>
  );
}
