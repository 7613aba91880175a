import { ATTR, TUNED_SETTINGS } from '../../protocol/conventions';
import { cleanName } from '../model/names';
import type { LimitChangeRow } from '../store/db/tuning-schema';
import type { OtlpSpan } from './otlp/span';
import { Rejection } from './rejections';
import type { Timing } from './span-row';
import { milliseconds, oneOf, text } from './values';

export function readLimitChange(
  { attributes }: OtlpSpan,
  timing: Timing,
): Omit<LimitChangeRow, 'serverId' | 'caller'> {
  const kind = attributes.has(ATTR.jobName) ? 'job' : 'tool';
  const name = cleanName(text(attributes, kind === 'job' ? ATTR.jobName : ATTR.tool));
  const setting = oneOf(attributes, ATTR.changeSetting, TUNED_SETTINGS);
  const [fromMs, toMs] = [ATTR.changeFromMs, ATTR.changeToMs].map((key) => milliseconds(attributes, key));
  if (!name || !setting || !fromMs || !toMs)
    throw new Rejection('a change of a limit needs its tool or job, its setting, and both values');
  return { spanId: timing.spanId, at: timing.endedAt, kind, name, setting, fromMs, toMs };
}
