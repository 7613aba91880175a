import { createHash } from 'node:crypto';
import { typeOf } from '../channels';
import { type ChannelSetting, settingsOf } from './channel';

// The fingerprint is stored, so it is too short to confirm a guess at a long secret.
const LENGTH = 6;

/** A fingerprint of where a channel leads. A new signing key does not change it. */
export function receiverOf(channel: ChannelSetting): string {
  const address = Object.entries(typeOf(channel).settings).map(
    ([key, { signingKeyPrefix }]) => signingKeyPrefix === undefined && settingsOf(channel)[key],
  );
  return createHash('sha256')
    .update(JSON.stringify([channel.type, address]))
    .digest('hex')
    .slice(0, LENGTH);
}
