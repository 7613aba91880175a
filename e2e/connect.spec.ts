import { expect } from '@playwright/test';
import { connect, SERVER, WRAPPER } from '../shim/test/support/harness';
import { overflowOf, test } from './fixtures';

test.use({ viewport: { width: 375, height: 700 } });

test('a new user picks a recipe by keyboard, follows it, and finds the recipes again', async ({
  page,
  dashboard,
}) => {
  const choice = (name) => page.getByRole('button', { name });
  const recipe = page.locator('pre').last();
  await page.goto(dashboard.url);
  await expect(recipe).toContainText(dashboard.url);
  await choice('A TypeScript server').focus();
  for (const [have, words] of [
    ['stdio', '"wrap"'],
    ['http', 'tailwatch-mcp proxy'],
    ['spans', '/v1/traces'],
    ['agent', 'instrumentClient'],
  ]) {
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await expect(page).toHaveURL(`${dashboard.url}/?have=${have}`);
    await expect(recipe).toContainText(words);
    await expect(recipe).toContainText(dashboard.url);
    expect(await overflowOf(page)).toBe(0);
  }
  await choice('Mastra').click();
  await expect(recipe).toContainText('@mastra/mcp');
  await page.reload();
  await expect(choice('Mastra')).toHaveAttribute('aria-pressed', 'true');

  async function followStdioRecipe(...flags) {
    await choice('A stdio command').click();
    await expect(recipe).toContainText(`"wrap", "--endpoint", "${dashboard.url}"`);
    const [, ...given] = JSON.parse(await recipe.innerText()).args.slice(0, -2);
    const own = JSON.stringify({ sdk: 1, transport: 'stdio', order: 'never' });
    const args = [WRAPPER, 'wrap', ...flags, ...given, process.execPath, SERVER, own];
    await (await connect({ sdk: 1, transport: 'stdio', args })).call('echo', { value: '' });
  }
  await followStdioRecipe();
  await page.getByRole('link', { name: 'Connect a server or an agent' }).click();
  await followStdioRecipe('--name', 'second');
  await expect(page.getByRole('status').getByRole('link')).toHaveText(['second']);
});
