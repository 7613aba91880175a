/** Each server's figures for a range. Only the last minutes are read again when a call arrives. */
import type { z } from 'zod';
import { type Figures, figuresOf } from '../../model/figures';
import { each, number, object } from '../../model/shapes';
import { badIn, callsIn } from '../../model/stats';
import { ALL_TOOLS, compacted, joinedParts, type TallyPart } from '../../model/tally';
import type { Range } from '../../model/time';
import { callsPast, type WaitingLost, waitingLostIn } from '../../model/waiting-lost';
import type { Db } from '../../store/db/database';
import { piecesOf, stepsIn } from '../../store/rollups/grains';
import { readParts } from '../../store/rollups/read';
import type { Remember } from '../../store/rollups/remember';
import type { Recent } from './read-recent';
import type { UsualCalls, Usuals } from './read-usual';

export const sparklineSchema = object({
  ...each(number.array(), 'calls', 'bad'),
  slow: number.array().describe('Successes from `slowFromMs` on. Usually they are one in a hundred.'),
});
type Sparkline = z.infer<typeof sparklineSchema>;
type Point = Record<'at' | keyof Sparkline, number>;

export type RangeFigures = Figures & WaitingLost & { sparkline: Sparkline };

interface Piece {
  /** Their sum holds the piece's calls. */
  parts: TallyPart[];
  points: Point[];
}

const pointsOf = (steps: readonly (TallyPart & { at: number })[], { successP99Ms }: UsualCalls): Point[] =>
  steps.map((step) => ({
    at: step.at,
    calls: callsIn(step),
    bad: badIn(step),
    slow: callsPast(step.finished, successP99Ms).calls,
  }));

export async function readFigures(
  db: Db,
  remember: Remember,
  { serverIds, range, step }: { serverIds: number[]; range: Range; step: number },
  { recent, usual }: { recent: Recent; usual: Usuals },
): Promise<(serverId: number) => RangeFigures> {
  const readPiece = async (some: number[], piece: Range): Promise<(serverId: number) => Piece> => {
    const rows = await readParts(db, { serverIds: some, seriesIds: [ALL_TOOLS], range: piece, step });
    const stepsOf = new Map(rows.map(({ serverId, rollups }) => [serverId, rollups]));
    return (serverId) => {
      const own = stepsOf.get(serverId) ?? [];
      return { parts: [compacted(own)], points: pointsOf(own, usual.of(serverId)) };
    };
  };
  const closed = await Promise.all(
    piecesOf({ from: range.from, to: recent.from }).map((piece) => {
      const key = `piece ${piece.from} ${piece.to} ${step} ${usual.key}`;
      return remember({ key, until: Math.max(piece.to, usual.until), serverIds }, (some) =>
        readPiece(some, piece),
      );
    }),
  );
  const steps = stepsIn(range, step);
  const figuresFor = (serverId: number): RangeFigures => {
    const open = recent.rollupsOf(serverId);
    const pieces = [
      ...closed.map((pieceOf) => pieceOf(serverId)),
      { parts: open, points: pointsOf(open, usual.of(serverId)) },
    ];
    const tally = joinedParts(pieces.flatMap(({ parts }) => parts));
    const sparkline = { calls: steps.map(() => 0), bad: steps.map(() => 0), slow: steps.map(() => 0) };
    for (const { at, calls, bad, slow } of pieces.flatMap(({ points }) => points)) {
      const index = Math.floor((at - steps[0]!) / step);
      sparkline.calls[index]! += calls;
      sparkline.bad[index]! += bad;
      sparkline.slow[index]! += slow;
    }
    return Object.assign(figuresOf(tally), waitingLostIn(tally, usual.of(serverId).successP99Ms), {
      sparkline,
    });
  };
  const key = `figures ${range.from} ${recent.from} ${range.to} ${step} ${usual.key}`;
  return remember({ key, until: range.to, serverIds }, async () => figuresFor);
}
