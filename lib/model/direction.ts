const LETTER = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
// Digits and joining marks belong to the word, but a full stop or a colon after it belongs to the sentence.
const WORD = String.raw`${LETTER}(?:[._/\u200c\u200d-]*(?:${LETTER}|\d))*`;
const RIGHT_TO_LEFT = new RegExp(`${WORD}(?: ${WORD})*`, 'gu');

/**
 * Fences off the right-to-left words of a text that a page shows. Otherwise a browser draws the number after such
 * a name in front of it.
 */
export const isolate = (text: string): string => text.replace(RIGHT_TO_LEFT, '\u2067$&\u2069');
