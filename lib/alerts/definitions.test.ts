import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { groupBy } from '../model/collections';
import { CHANNEL_TYPES } from './channels';
import { RULES } from './rules';
import { CHANNEL_FORMS } from './settings/channel';
import { RULE_FORMS } from './settings/rule';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

test.each([
  ['rules', RULES],
  ['channels', CHANNEL_TYPES],
])('each file in %s is in the list, under its own name', (folder, listed) => {
  const files = readdirSync(here(folder)).filter((file) => !/^index\.|\.test\./.test(file));
  expect(listed.map(({ name }) => `${name.replaceAll('_', '-')}.ts`).toSorted()).toEqual(files.toSorted());
});

test("a rule's form has a field for each of its own settings, and none that it would refuse", () => {
  for (const { input, stored, fields, phrases } of RULES.map(({ settings }) => settings)) {
    const names = fields.map(({ name }) => name);
    expect(Object.keys(input)).toEqual(expect.arrayContaining(names));
    expect(names).toEqual(expect.arrayContaining([...Object.keys(stored), ...Object.keys(phrases)]));
    expect(Object.keys(input).toSorted()).toEqual(['enabled', 'severity', ...Object.keys(stored)].toSorted());
  }
});

test('channel types that share the name of a setting share its schema', () => {
  const all = CHANNEL_TYPES.flatMap(({ settings }) => Object.entries(settings));
  for (const [name, uses] of groupBy(all, ([key]) => key))
    expect(new Set(uses.map(([, { schema }]) => schema)).size, name).toBe(1);
});

test('the browser gets its forms as data, and its components import no rule, channel or schema', async () => {
  const forms = [RULE_FORMS, CHANNEL_FORMS];
  expect(JSON.parse(JSON.stringify(forms))).toEqual(forms);
  const { metafile } = await build({
    entryPoints: [here('../../components/**/*.tsx')],
    bundle: true,
    external: ['next', 'react', 'recharts', 'swr'],
    metafile: true,
    write: false,
    outdir: 'unused',
  });
  const inputs = Object.keys(metafile.inputs);
  expect(inputs).toContain('components/alerts/rule-dialog.tsx');
  expect(inputs.filter((file) => /lib\/alerts\/(rules|channels)\/|node_modules\/zod\//.test(file))).toEqual(
    [],
  );
});
