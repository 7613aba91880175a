/** Letter case does not tell two channels apart. */
export const isSameName = (a: { name: string }, b: { name: string }): boolean =>
  a.name.toLowerCase() === b.name.toLowerCase();
