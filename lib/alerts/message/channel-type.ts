/** What a channel type must say about itself. Each file in ../channels exports one `ChannelType`. */
import type { z } from 'zod';
import type { FormField } from '../detect/form-field';
import type { Notice } from './notice';
import type { Outgoing } from './send';

/** The statuses with which a vendor's API says that the message or its key is bad, or that the address is gone. */
export const BAD_MESSAGE_STATUSES = [400, 410, 413, 422];

/** One setting of a channel. It is treated as a secret: the API never returns it, and an edit may leave it out. */
export interface ChannelField extends Pick<FormField, 'label' | 'hint' | 'required' | 'inputMode'> {
  /** The API has one schema for all types, so settings of the same name must share this. */
  schema: z.ZodType<string>;
  /** An edit that changes the named setting must give this one again. */
  resetBy?: string;
  /** The setting is a signing key. A new channel's form offers a random one, with this prefix. */
  signingKeyPrefix?: string;
}

export interface ChannelType<Settings = Record<string, string | undefined>> {
  /** Stored with channels, and used in the API and the configuration file, so it can never change. */
  name: string;
  label: string;
  /** The type's name within a sentence, if that is not its label. */
  noun?: string;
  /** In the order of the form. */
  settings: Record<keyof Settings, ChannelField>;
  /** Variables that set up one channel of this type, once those of its required settings are given. */
  environment?: { id: 'environment' | `environment:${string}`; variables: Record<keyof Settings, string> };
  /** `id` is the same in every attempt to deliver one message. */
  format(notice: Notice, settings: Settings, attempt: { id: string; now: number }): Outgoing;
  /** The HTTP statuses with which the receiver says that trying again is no use until something is mended. */
  refusesWith: readonly number[];
  /**
   * Whether a channel gets `alert.acknowledged` unless it says otherwise. Without this it cannot. A receiver that was
   * written for the other types alone could take that message for a page, so it must ask.
   */
  acknowledgements?: 'by default' | 'if asked';
  /** The least time between two messages to one channel. */
  pauseMs?: number;
  /**
   * For a receiver that ends an alert which it stops hearing of. A firing alert is sent again this often, even
   * once it is acknowledged, in place of the channel's repeats. The log keeps no refresh that was delivered.
   */
  refreshMs?: number;
  /** The receiver groups alerts itself, so servers that fail together get a message each. */
  groupsAlerts?: boolean;
  /** The receiver wakes nobody for news of an incident that is acknowledged there, so to page again takes a new one. */
  pagesOncePerIncident?: boolean;
  /** A test opens a real incident at the receiver, which a second message resolves after this long. */
  resolveTestAfterMs?: number;
}
