// Prints the table in protocol/secrets/spelling.ts, from the distinct words of this project's docs and source.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const SYMBOLS = 'abcdefghijklmnopqrstuvwxyz '.split('');
// A pair that this project never writes is still written elsewhere.
const UNSEEN = 0.5;

const files = execFileSync(
  'git',
  ['ls-files', '*.md', '*.ts', '*.tsx', ':!*.test.ts', ':!protocol/secrets'],
  {
    encoding: 'utf8',
  },
);
const text = files
  .trim()
  .split('\n')
  .map((file) => readFileSync(file, 'utf8'))
  .join(' ');
const words = new Set(text.match(/[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])/g).map((word) => word.toLowerCase()));
const all = ` ${[...words].join(' ')} `;

for (const first of SYMBOLS) {
  const counts = SYMBOLS.map((second) => all.split(first + second).length - 1 + UNSEEN);
  const total = counts.reduce((sum, count) => sum + count);
  const row = counts.map((count) => Math.round(Math.log2(total / count)).toString(16)).join('');
  console.log(`  '${row}', // ${first.trim() || 'start'}`);
}
