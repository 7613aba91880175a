/** Each server's figures for a range. Only the last minutes are read again when a call arrives. */
import { OUTCOMES } from '../../../protocol/conventions';
import { type Figures, figuresOf } from '../../model/figures';
import { BAD_OUTCOMES, badIn, callsIn } from '../../model/stats';
import { ALL_TOOLS, sumOfParts, type TallyPart } from '../../model/tally';
import { ceilTo, floorTo, HOUR, type Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { stepsIn } from '../../store/rollups/grains';
import { readParts, readRollups } from '../../store/rollups/read';
import type { Remember } from '../../store/rollups/remember';
import type { Recent } from './read-recent';
import type { UsualCalls } from './read-usual';
import { waitingLostMs } from './waiting-lost';

const COUNTS = { sums: { calls: OUTCOMES, bad: BAD_OUTCOMES }, histograms: [] };

type Point = Record<'at' | 'calls' | 'bad', number>;

export interface RangeFigures extends Figures {
  waitingLostMs: number;
  sparkline: Record<'calls' | 'bad', number[]>;
}

interface Piece {
  /** None, or the one that holds the piece's calls. */
  parts: TallyPart[];
  points: Point[];
}

const pointOf = (part: TallyPart & { at: number }): Point => ({
  at: part.at,
  calls: callsIn(part),
  bad: badIn(part),
});

/** Splits a range at its first and last whole hour. The middle piece stays the same while a range moves by minutes. */
function piecesOf({ from, to }: Range): Range[] {
  const inner = [ceilTo(from, HOUR), floorTo(to, HOUR)].filter((edge) => edge > from && edge < to);
  const edges = [...new Set([from, ...inner, to])];
  return from < to ? edges.slice(1).map((end, at) => ({ from: edges[at]!, to: end })) : [];
}

async function readPiece(
  db: Db,
  serverIds: number[],
  range: Range,
  step: number,
): Promise<(serverId: number) => Piece> {
  const query = { serverIds, seriesIds: [ALL_TOOLS], range };
  const isInOneStep = stepsIn(range, step).length === 1;
  const [wholes, steps] = await Promise.all([
    readParts(db, query),
    isInOneStep ? [] : readRollups(db, { ...query, step }, COUNTS),
  ]);
  const partsOf = new Map(wholes.map(({ serverId, rollups }) => [serverId, rollups]));
  const pointsOf = new Map(steps.map(({ serverId, rollups }) => [serverId, rollups]));
  return (serverId) => {
    const parts = partsOf.get(serverId) ?? [];
    return { parts, points: isInOneStep ? parts.map(pointOf) : (pointsOf.get(serverId) ?? []) };
  };
}

export async function readFigures(
  db: Db,
  remember: Remember,
  { serverIds, range, step }: { serverIds: number[]; range: Range; step: number },
  known: { recent: Recent; usualOf: (serverId: number) => UsualCalls },
): Promise<(serverId: number) => RangeFigures> {
  const { recent, usualOf } = known;
  const closed = await Promise.all(
    piecesOf({ from: range.from, to: recent.from }).map((piece) =>
      remember({ key: `piece ${piece.from} ${piece.to} ${step}`, until: piece.to, serverIds }, (some) =>
        readPiece(db, some, piece, step),
      ),
    ),
  );
  const steps = stepsIn(range, step);
  const figuresFor = (serverId: number): RangeFigures => {
    const open = recent.rollupsOf(serverId);
    const pieces = [
      ...closed.map((pieceOf) => pieceOf(serverId)),
      { parts: open, points: open.map(pointOf) },
    ];
    const tally = sumOfParts(pieces.flatMap(({ parts }) => parts));
    const sparkline = { calls: steps.map(() => 0), bad: steps.map(() => 0) };
    for (const { at, calls, bad } of pieces.flatMap(({ points }) => points)) {
      const index = Math.floor((at - steps[0]!) / step);
      sparkline.calls[index]! += calls;
      sparkline.bad[index]! += bad;
    }
    return { ...figuresOf(tally), waitingLostMs: waitingLostMs(tally, usualOf(serverId)), sparkline };
  };
  const key = `figures ${range.from} ${recent.from} ${range.to} ${step}`;
  return remember({ key, until: range.to, serverIds }, async () => figuresFor);
}
