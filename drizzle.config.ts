import { defineConfig } from 'drizzle-kit';

export default defineConfig({ dialect: 'postgresql', schema: './lib/store/db/*schema.ts', out: './drizzle' });
