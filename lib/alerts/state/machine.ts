/**
 * The life of alerts and of their messages, as one pure state machine. Evaluation, the API and delivery change
 * nothing themselves: each hands an event to `step`, through ./store-state.ts.
 */
import { type Attempt, beginAttempt, endAttempt, endTest, retryNow } from '../deliver/attempts';
import { editChannel, forgetChannel, rereadChannel } from '../deliver/channel-changes';
import { planNotices } from '../deliver/plan';
import type { AttemptReport } from '../deliver/retry';
import { giveUpOnOld, withdrawUnwanted } from '../deliver/withdraw';
import type { ServerEvidence } from '../gather';
import type { ProfileOf } from '../servers/profile';
import type { Channel } from '../settings/channel';
import type { Blame } from './alert';
import { type AlertingState, type Draft, type Moment, tellAlert } from './draft';
import { ownershipOf } from './facts';
import { judgeServers } from './round';
import { silencedUntil } from './silence';

export type AlertingEvent =
  /** Brings the findings and the rules as they now stand. Only a round queues messages about alerts. */
  | {
      type: 'round';
      gathered: readonly ServerEvidence[];
      channels: readonly Channel[];
      baseUrl: string;
      profileOf?: ProfileOf;
      /** For the alerts that are firing after the round, by the server's id. */
      blames?: ReadonlyMap<number, Blame>;
    }
  /** By the alert's id. */
  | { type: 'blamed'; blames: ReadonlyMap<string, Blame> }
  | { type: 'acknowledged' | 'resolved by hand'; alertId: string; by?: string | null }
  /** Somebody added or ended a silence. One that merely expires is noticed by the next round. */
  | { type: 'silences changed' }
  | { type: 'channel edited'; channel: Channel; hasMoved: boolean }
  | { type: 'channel removed'; channelId: string }
  /** A process has read or reloaded its configuration, in which these channels may have been edited. */
  | { type: 'started'; channels: readonly Channel[] }
  | { type: 'attempt began' | 'retry asked'; deliveryId: string }
  | { type: 'attempt ended' | 'test ended'; attempt: Attempt; report: AttemptReport };

/** Brings alerts into line with the silences, and the outbox into line with both. */
function reconcile(draft: Draft, channels: readonly Channel[] = []): void {
  for (const [id, one] of draft.alerts) {
    const isSilenced = silencedUntil(one, draft.silences, draft.now) !== null;
    tellAlert(draft, id, { type: isSilenced ? 'silence began' : 'silence ended' });
  }
  withdrawUnwanted(draft, channels);
}

function apply(draft: Draft, event: AlertingEvent): void {
  switch (event.type) {
    case 'round':
      judgeServers(draft, event.gathered);
      for (const [id, { alert, server }] of draft.alerts) {
        if (event.profileOf)
          tellAlert(draft, id, { type: 'owned', ownership: ownershipOf({ alert, server }, event.profileOf) });
        const blame = alert.resolvedAt === null && event.blames?.get(alert.serverId);
        if (blame) tellAlert(draft, id, { type: 'blamed', blame });
      }
      giveUpOnOld(draft, event.channels);
      reconcile(draft, event.channels);
      return planNotices(draft, event.channels, event.baseUrl);
    case 'blamed':
      for (const [id, blame] of event.blames) tellAlert(draft, id, { type: 'blamed', blame });
      return;
    case 'acknowledged':
    case 'resolved by hand':
      // A silence that has just expired ends first, since its end would undo the acknowledgement.
      reconcile(draft);
      tellAlert(draft, event.alertId, { type: event.type, by: event.by ?? null });
      return withdrawUnwanted(draft, []);
    case 'silences changed':
      return reconcile(draft);
    case 'channel edited':
      editChannel(draft, event.channel.id, event.hasMoved);
      return reconcile(draft, [event.channel]);
    case 'channel removed':
      return forgetChannel(draft, event.channelId);
    case 'started':
      for (const channel of event.channels) rereadChannel(draft, channel);
      return reconcile(draft, event.channels);
    case 'retry asked':
      return retryNow(draft, event.deliveryId);
    case 'attempt began':
      return beginAttempt(draft, event.deliveryId);
    case 'attempt ended':
      return endAttempt(draft, event.attempt, event.report);
    case 'test ended':
      return endTest(draft, event.attempt, event.report);
  }
}

/** Returns the next state, and leaves the given one as it is. */
export function step(state: AlertingState, event: AlertingEvent, moment: Moment): AlertingState {
  const next = {
    alerts: new Map(state.alerts),
    outbox: new Map(state.outbox),
    channels: new Map(state.channels),
  };
  apply({ ...next, ...moment }, event);
  return next;
}
