import { eq } from 'drizzle-orm';
import type { Db } from './database';
import { storedSettings } from './schema';

type Name = (typeof storedSettings.$inferSelect)['name'];

export async function readSetting(db: Db, name: Name): Promise<number | undefined> {
  return (await db.select().from(storedSettings).where(eq(storedSettings.name, name)))[0]?.value;
}

export async function storeSetting(db: Db, name: Name, value: number): Promise<void> {
  await db
    .insert(storedSettings)
    .values({ name, value })
    .onConflictDoUpdate({ target: storedSettings.name, set: { value } });
}
