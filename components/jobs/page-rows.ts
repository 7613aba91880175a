/** The Jobs page begins with a few rows of each part, and shows more of one state. */
export const pageRows = (state: string | undefined): number => (state ? 50 : 10);
