/**
 * Puts a form's labels in place of the API's names in an error, which begins with the name of its key. Later in the
 * text only names such as `windowMinutes` are replaced, since `server` there is a plain word.
 */
export function inLabels(message: string, labels: ReadonlyMap<string, string>): string {
  return message.replace(/(?<![\w"“])([a-z]\w*(?:\.\w+)*)(?:\[\d+\])?/g, (word, name: string, at: number) =>
    labels.has(name) && (at === 0 || /[A-Z.]/.test(name)) ? `“${labels.get(name)}”` : word,
  );
}
