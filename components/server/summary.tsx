import type { ReactNode } from 'react';
import type { Figures } from '@/lib/model/figures';
import { formatDuration, plural } from '@/lib/model/format';
import { isUnnamed } from '@/lib/model/names';
import { attemptsIn } from '@/lib/model/stats';
import { describeNotVisible } from '@/lib/model/visibility';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import { FIGURE_KEYS, FigureLink, FIGURES, Stat } from '../figures';
import type { Params } from '../links';

type Detail = Figures & Partial<Pick<ServerDetail, 'losses'>>;

/** Lists what a reader should know before trusting or acting on the figures. */
function notesOn(detail: Detail, server = ''): string[] {
  const { inferredTimeouts, notVisible, outcomes, overruns, losses } = detail;
  const hidden = notVisible && describeNotVisible(notVisible, attemptsIn(outcomes));
  const { spansDropped: dropped = 0, missingCalls: missing = 0 } = losses ?? {};
  return [
    isUnnamed(server) && 'Only their caller reported these calls, and it named no server.',
    !!hidden &&
      `In these spans, ${hidden}, so such a call may pass for a success. Instrument the callers, or wrap the server, to see them.`,
    outcomes.rejected > 0 &&
      `${plural(outcomes.rejected, 'call')} met an open circuit or a rate limit. Refused calls count in neither rate.`,
    missing > 0 &&
      `${plural(missing, 'call')} went missing on the way, as when a collector samples, so rates may be wrong.`,
    inferredTimeouts > 0 &&
      `${plural(inferredTimeouts, 'timeout')} inferred from callers that left at a usual deadline.`,
    overruns.calls > 0 &&
      `${plural(overruns.calls, 'call')} worked on after being cut off, for ${formatDuration(overruns.totalMs)} in all.`,
    dropped > 0 &&
      `The shim dropped ${plural(dropped, 'span')} that it could not deliver, so counts may be low.`,
  ].filter((note) => note !== false);
}

export function Summary({ detail, scope }: { detail: Detail; scope: Params }): ReactNode {
  const notes = notesOn(detail, scope.server);
  return (
    <section aria-label="Summary" className="panel">
      <dl className="grid grid-cols-12 gap-x-2 gap-y-3 p-3 md:grid-cols-7">
        {FIGURE_KEYS.map((key, at) => (
          <Stat
            key={key}
            label={FIGURES[key].label}
            title={FIGURES[key].hint}
            className={`whitespace-nowrap ${at < 3 ? 'max-md:col-span-4' : 'max-md:col-span-3'}`}
          >
            <FigureLink name={key} figures={detail} scope={scope} />
          </Stat>
        ))}
      </dl>
      {notes.length > 0 && (
        <p className="border-t border-line px-3 py-2 text-xs text-soft">{notes.join(' ')}</p>
      )}
    </section>
  );
}
