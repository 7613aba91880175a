import { type Binding, covers, describeBinding } from '../model/binding';
import type { Batch } from './item';

/**
 * Rejects the spans about servers that the sender's token is not bound to. A follow-up names no server, and counts only
 * through the call whose ids it has.
 */
export function keepBound(batch: Batch, binding: Binding | undefined): Batch {
  if (!binding) return batch;
  const reasons = new Map<string, string | null>();
  const items = batch.items.filter((item) => {
    if (!('origin' in item)) return true;
    const { origin, source } = item;
    const key = `${origin.environment}\n${origin.name}`;
    if (!reasons.has(key))
      reasons.set(
        key,
        covers(binding, origin)
          ? null
          : `the token is only for ${describeBinding(binding)}, and not for ${origin.name} in ${origin.environment}`,
      );
    const reason = reasons.get(key);
    // An item without a source is not a span of its own.
    if (reason && source) {
      batch.rejections.push(reason);
      Object.assign(source, { rejected: source.rejected + 1, lastRejection: reason });
    }
    return !reason;
  });
  return { ...batch, items };
}
