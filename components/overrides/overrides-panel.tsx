import type { ReactNode } from 'react';
import { byWhom } from '@/lib/model/actor';
import { isolate } from '@/lib/model/direction';
import { describeControl, describeOverride, ENDING_WORDS } from '@/lib/model/override-words';
import type { OverrideList, OverrideView } from '@/lib/views/overrides/list-overrides';
import type { Proposal } from '@/lib/views/overrides/propose';
import { useLive } from '../api';
import { Timestamp } from '../clock';
import { DialogButton } from '../dialog';
import { serverApi, type ServerRef } from '../links';
import { Panel } from '../section';
import { useServerApi } from '../use-url';
import { OVERRIDES_POLL_MS } from './banner';
import { HowToTurnOn } from './how-to-turn-on';
import { OverrideDialog } from './override-dialog';
import { UndoButton } from './undo-button';

const ENDED_SHOWN = 3;
const ROW = 'flex flex-wrap items-center gap-x-4 gap-y-2 border-t border-line px-3 py-2';
const TEXT = 'min-w-0 flex-1 basis-64 wrap-anywhere';

const isObeyed = ({ instances, callers }: Pick<OverrideView, 'instances' | 'callers'>): boolean =>
  instances + callers > 0;

function Row({ one }: { one: OverrideView }): ReactNode {
  const isAsAsked = one.active ? isObeyed(one) && one.instances === one.ofInstances : !isObeyed(one);
  return (
    <li className={ROW}>
      <div className={`${TEXT} ${one.active ? '' : 'text-soft'}`}>
        <p>
          <span className="font-medium">{isolate(describeOverride(one))}</span>
          {one.active ? ' until ' : `. It ${ENDING_WORDS[one.ending ?? 'expired']}${byWhom(one.endedBy)} at `}
          <Timestamp at={one.endsAt} seconds />.{' '}
          {(one.active || !isAsAsked) && <span className={isAsAsked ? '' : 'text-warn'}>{one.reach}.</span>}
        </p>
        <p className="text-xs text-soft">
          Set{byWhom(one.createdBy)} at <Timestamp at={one.createdAt} seconds />: {isolate(one.reason)}
        </p>
      </div>
      {one.active && <UndoButton id={one.id} />}
    </li>
  );
}

interface Props {
  of: ServerRef;
  initial: OverrideList;
  /** Overrides that have ended since then are listed too. The default is the page's range. */
  from?: string;
  /** The tool that the page is about. The form starts with it. */
  tool?: string | null;
  /** Set to leave out other tools' overrides. */
  onlyOwn?: boolean;
  tools?: readonly string[];
  proposal?: Proposal | null;
}

export function OverridesPanel({ of, initial, from, tool, onlyOwn, tools = [], proposal }: Props): ReactNode {
  const inRange = useServerApi(of);
  const url = from ? serverApi(of, '/overrides', { from }) : inRange('/overrides');
  const { overrides, control } = useLive(url, initial, OVERRIDES_POLL_MS).data;
  const own = overrides.filter((one) => !onlyOwn || (one.tool ?? tool) === tool);
  const [active, ended] = [own.filter((one) => one.active), own.filter((one) => !one.active)];
  const names = tool ? [tool, ...tools] : tools;
  return (
    <Panel aria-label="Overrides">
      <header className="flex flex-wrap items-center gap-x-4 gap-y-1 px-3 py-1.5">
        <h2 className="font-semibold">Overrides</h2>
        <p className="min-w-0 flex-1 basis-64 text-soft max-sm:order-last">
          {active.length === 0 && 'None is in force. '}
          {control && isObeyed(control) ? (
            `They are turned on for ${describeControl(control)}.`
          ) : (
            <HowToTurnOn />
          )}
        </p>
        <div className="ml-auto">
          <DialogButton label="Override…" needs="responder">
            <OverrideDialog of={of} tools={names} draft={{ tool }} />
          </DialogButton>
        </div>
      </header>
      {/* The row stays mounted, or its open form would vanish when the calls stop speaking for the proposal. */}
      <div className={proposal ? ROW : 'contents'}>
        {proposal && (
          <p className={TEXT}>
            <strong className="font-semibold">Proposed: {isolate(describeOverride(proposal))}.</strong>{' '}
            {proposal.why}.
          </p>
        )}
        <DialogButton
          label="Preview and apply…"
          needs="responder"
          className="button primary"
          style={proposal ? undefined : { display: 'none' }}
        >
          <OverrideDialog of={of} tools={names} draft={proposal ?? {}} />
        </DialogButton>
      </div>
      {own.length > 0 && (
        <ul>
          {[...active, ...ended.slice(0, ENDED_SHOWN)].map((one) => (
            <Row key={one.id} one={one} />
          ))}
          {ended.length > ENDED_SHOWN && (
            <li className={`${ROW} text-xs text-soft`}>
              The charts mark {ended.length - ENDED_SHOWN} earlier.
            </li>
          )}
        </ul>
      )}
    </Panel>
  );
}
