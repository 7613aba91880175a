/** The ways in which an alert ends, each in the words that follow "the alert was". */
export const RESOLUTION_WORDS = {
  recovered: 'resolved',
  by_hand: 'resolved by hand',
  rule_changed: 'closed by a change to its rule',
  replaced: 'replaced by a newer alert',
  server_removed: 'closed when its server was retired or merged',
  no_calls: 'closed for lack of calls',
};
export type Resolution = keyof typeof RESOLUTION_WORDS;
export const RESOLUTIONS = Object.keys(RESOLUTION_WORDS) as Resolution[];

/** Nobody has seen or said that the trouble is over, so the alert's end must not read as a recovery. */
export const isCutShort = ({ resolution }: { resolution: Resolution | null }): boolean =>
  (resolution ?? 'recovered') !== 'recovered' && resolution !== 'by_hand';
