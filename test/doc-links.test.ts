import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';

const ROOT = path.resolve(import.meta.dirname, '..');
const PAGES = [
  'README.md',
  'shim/README.md',
  ...readdirSync(path.join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

/** A page without its code blocks, in which a comment looks like a heading. */
const proseOf = (file) => readFileSync(file, 'utf8').replace(/^```.*?^```/gms, '');

/** GitHub makes a heading's anchor by dropping its punctuation and joining its words with hyphens. */
const anchorsOf = (file) =>
  [...proseOf(file).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function brokenLinksIn(page, text = proseOf(path.join(ROOT, page))) {
  const links = [...text.matchAll(/\]\((?![a-z]+:)([^)\s]+)/g)].map(([, link]) => link);
  return links.filter((link) => {
    const [name, anchor] = link.split('#');
    const target = name ? path.join(ROOT, path.dirname(page), name) : path.join(ROOT, page);
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
}

test.each(PAGES)('every relative link and anchor in %s resolves', (page) => {
  expect(brokenLinksIn(page)).toEqual([]);
});

test('a missing file and a missing heading are both found', () => {
  const text = '[a](gone.md) [b](api.md#gone) [c](#gone) [d](api.md#post-v1traces) [e](https://example.com)';
  expect(brokenLinksIn('docs/shim.md', text)).toEqual(['gone.md', 'api.md#gone', '#gone']);
});
