/**
 * Measures how unlike words a text is spelled, in bits: the less likely its characters are in an
 * identifier, the more they cost. Words cost about 3.5 bits a character, and random letters about 7.
 */

// Each row prices what follows one letter, in a hex digit each: a to z, and then the end of the word.
// `node scripts/letter-pairs.mjs` prints such a table from the words that this project now uses.
const PAIRS = [
  'c544a75a4a6353c5c34366785a6', // a
  '37773a774783873a85463aaa5a4', // b
  '3b693bb35b449b27b4735b997b5', // c
  '58a6296b3aa68a5ab548678b7b1', // d
  '4943667979a55395833596758b3', // e
  '4a7734aa28a4aa3aa4654a8a6a4', // f
  '48793a654a967558944659aaa71', // g
  '37a828aa388a7838a4655aaa8a3', // h
  '5644465aac745245954495c7c67', // i
  '477727774777772757373757777', // j
  '579529793977956799375979792', // k
  '3885289a3b948938b946589b5b3', // l
  '35872a9939875843a8576aa99a3', // m
  '594337385a778647a733678a883', // n
  '6655866b69644255b3443547895', // o
  '387739774bb38835b35469877b3', // p
  '577777777774777775571777774', // q
  '4865286a3c675648c544668c5c3', // r
  '6a5a39a54c76895598435a7a7c1', // s
  '486828843ac68848c4456a796a2', // t
  '5555466a5aa44284a33389a9aa7', // u
  '399919783999995999999988995', // v
  '299639743985944894479988993', // w
  '584737883886787288738887782', // x
  '667759996996655597459969971', // y
  '477727773774773777777777554', // z
  '45444555577445547434565989d', // start
].map((row) => Array.from(row, (digit) => Number.parseInt(digit, 16)));
const EDGE = 26;
// Words are also run together, as in `getdefaulttimeout`.
const UNMARKED_BREAK_BITS = 3;

type Kind = 'edge' | 'lower' | 'capital' | 'upper' | 'digit';

// What one kind of character costs after another. A capital starts a word, and `upper` continues one.
const CHANGES: Record<Kind, Record<Kind, number>> = {
  edge: { edge: 0, lower: 0.5, capital: 1, upper: 0, digit: 10 },
  lower: { edge: 2, lower: 0, capital: 2, upper: 0, digit: 8 },
  capital: { edge: 3, lower: 0, capital: 0, upper: 3, digit: 11 },
  upper: { edge: 1, lower: 2, capital: 0, upper: 0, digit: 10 },
  digit: { edge: 0.5, lower: 2, capital: 6, upper: 0, digit: 3.8 },
};

/** The cost of a run of ASCII letters and digits, such as `getUserById` or `sha256`. */
export function spellingBits(part: string): number {
  let bits = 0;
  let before: Kind = 'edge';
  let last = EDGE;
  for (let at = 0; at <= part.length; at++) {
    const kind = kindAt(part, at, before);
    const letter = kind === 'edge' || kind === 'digit' ? EDGE : (part.charCodeAt(at) | 32) - 97;
    bits += CHANGES[before][kind] + pairBits(last, letter, kind === 'capital');
    before = kind;
    last = letter;
  }
  return bits;
}

function pairBits(first: number, second: number, startsWord: boolean): number {
  if (first === EDGE || second === EDGE) return first === second ? 0 : PAIRS[first]![second]!;
  const apart = PAIRS[first]![EDGE]! + PAIRS[EDGE]![second]!;
  return startsWord ? apart : Math.min(PAIRS[first]![second]!, apart + UNMARKED_BREAK_BITS);
}

function kindAt(part: string, at: number, before: Kind): Kind {
  const character = part[at];
  if (character === undefined) return 'edge';
  if (character <= '9') return 'digit';
  if (character >= 'a') return 'lower';
  return before === 'capital' || before === 'upper' ? 'upper' : 'capital';
}
