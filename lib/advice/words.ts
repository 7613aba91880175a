/** Puts advice into words, for both the pages and the command. */
import type { TunedSetting } from '../../protocol/conventions';
import { formatAge, formatCount, formatDuration, formatRate, plural } from '../model/format';
import { DAY, HOUR } from '../model/time';
import type { LimitChange } from '../store/tuning/limit-changes';
import type { Verdict } from './advice-schema';
import type { ToolAdvice } from './advise-server';
import type { Reason } from './choose-samples';
import { mayOutlastMax } from './hanging';

const HEADLINES: Record<Verdict, (timeout: string, advice: ToolAdvice) => string> = {
  insufficient_data: () => 'Too few to say',
  provisional: (timeout) => (timeout ? `${timeout}, provisional` : 'No advice yet'),
  set: (timeout) => `Set to ${timeout}`,
  raise: (timeout) => `Raise to ${timeout}`,
  lower: (timeout) => `Lower to ${timeout}`,
  keep: (timeout) => `Keep ${timeout}`,
  hangs: (timeout, { kind, triedMs, limitMs, timeoutMs }) =>
    `Hangs${mayOutlastMax({ kind, triedMs }) ? ' or outlasts its max' : ''}: ${limitMs === null ? 'set to' : limitMs === timeoutMs ? 'keep' : 'lower to'} ${timeout}`,
  not_visible: () => 'Timeouts not visible',
  over_budget: (timeout) => `Over budget: do not go past ${timeout}`,
};

export const nounOf = ({ kind }: ToolAdvice): string => (kind === 'job' ? 'job' : 'call');

export const headlineOf = (advice: ToolAdvice): string =>
  HEADLINES[advice.verdict](advice.timeoutMs === null ? '' : formatDuration(advice.timeoutMs), advice) +
  (advice.heldBy ? ` (held by its ${advice.heldBy})` : '');

export const hasUnusableWait = ({ remarks }: ToolAdvice): boolean =>
  remarks.some(({ code }) => code === 'unusable_wait');

export const soonerBy = ({ limitMs, timeoutMs }: ToolAdvice): number =>
  limitMs === null || timeoutMs === null ? 0 : Math.max(0, limitMs - timeoutMs);

/** Empty if there is nothing to gain. */
export function gainInWords(advice: ToolAdvice): string {
  const { cutCalls, wastedMs, samples } = advice;
  return [
    hasUnusableWait(advice) && 'Its wait outlasts its callers',
    advice.cutsGoodCalls && cutCalls === 0 && `Over 1% of ${nounOf(advice)}s need longer than the limit`,
    cutCalls > 0 && `The limit cuts ${formatCount(cutCalls)} of ${plural(samples, nounOf(advice))}`,
    wastedMs > 0 && `${formatDuration(wastedMs)} of waiting wasted`,
    wastedMs === 0 && soonerBy(advice) > 0 && `A hang would end ${formatDuration(soonerBy(advice))} sooner`,
  ]
    .filter(Boolean)
    .join('; ');
}

const PERIODS: Record<Reason, string> = {
  incident: 'incident',
  slow_spell: 'slow spell',
  override: 'override',
};

function lookBackOf({ from }: ToolAdvice, now: string): string {
  const ms = Date.parse(now) - Date.parse(from);
  return ms < 2 * DAY ? plural(Math.ceil(ms / HOUR), 'hour') : plural(Math.floor(ms / DAY), 'day');
}

function leftOutInWords(advice: ToolAdvice, now: string): string {
  const parts = advice.leftOut.map(({ reason, calls, periods, latest }) => {
    const [from, to] = [Date.parse(latest.from), Date.parse(latest.to)];
    const when = `${periods > 1 ? 'the last ' : ''}began ${formatAge(Date.parse(now) - from)} ago and covers ${formatAge(to - from)}`;
    return `${plural(calls, nounOf(advice))} in ${plural(periods, PERIODS[reason])} (${periods > 1 ? '' : 'it '}${when})`;
  });
  return parts.length > 0 ? `Left out: ${parts.join('; ')}.` : '';
}

/** The short form of `basisOf`, for where advice stands beside figures of another period. */
export function periodOf(advice: ToolAdvice, now: string): string {
  const without = advice.leftOut.map(({ reason, periods }) => plural(periods, PERIODS[reason])).join(' and ');
  const since = advice.shift?.version
    ? `since version ${advice.shift.version}`
    : `of the last ${lookBackOf(advice, now)}`;
  return `From the ${nounOf(advice)}s ${since}${without && `, without ${without}`}, whatever range is shown.`;
}

/** Says which samples the advice is based on, and which were left out. */
export function basisOf(advice: ToolAdvice, now: string): string {
  const { samples, lateSamples, shift, incident, frozen, auto, trial } = advice;
  const noun = nounOf(advice);
  const length = lookBackOf(advice, now);
  const cause = shift?.version ? `since version ${shift.version}` : `for ${length}`;
  return [
    `From ${plural(samples, noun)}${shift ? `: they have been ${shift.direction} ${cause}, so older ones are left out` : ` in the last ${length}`}.`,
    leftOutInWords(advice, now),
    incident.included &&
      `That includes alerts (${plural(incident.calls, noun)}), since it is not known to do much better at other times.`,
    lateSamples > 0 &&
      `${formatCount(lateSamples)} that finished after being cut off count at their true duration.`,
    trial &&
      !frozen &&
      `${formatRate(trial.share)} of calls are given ${formatDuration(trial.timeoutMs)}, to learn whether those that time out would finish.`,
    frozen && auto && 'The server holds its values until the incident or override ends.',
  ]
    .filter(Boolean)
    .join(' ');
}

const SETTINGS: Record<TunedSetting, string> = {
  timeoutMs: 'Timeout',
  holdMs: 'Hold',
  pollIntervalMs: 'Poll interval',
};

export const describeChange = ({ setting, name, fromMs, toMs, caller }: LimitChange): string =>
  `${SETTINGS[setting]} of ${name}${caller ? ` in ${caller}` : ''}: ${formatDuration(fromMs)} → ${formatDuration(toMs)}`;
