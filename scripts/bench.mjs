import { readdirSync } from 'node:fs';
import path from 'node:path';
import { install, root, run } from './steps.mjs';

const known = readdirSync(path.join(root, 'bench')).flatMap((file) => /^(.+)\.ts$/.exec(file)?.[1] ?? []);
const asked = process.argv.slice(2).map((name) => name.trim().toLowerCase());
const unknown = asked.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark named "${unknown}". There are: ${known.join(', ')}`);
  process.exit(1);
}
install();
await import('./build.mjs');
for (const name of asked.length > 0 ? asked : known) run(`tsx bench/${name}.ts`);
