import type { JobView } from './view';

export const isUnderWay = ({ state, marks }: JobView): boolean =>
  marks.includes('runs_on') ||
  ((state === 'pending' || state === 'cancel_requested') && !marks.includes('abandoned'));
