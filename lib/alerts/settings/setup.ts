import type { ServerEntry } from '../servers/entry';
import type { RuleSetting } from '../state/checks';
import type { Channel } from './channel';

/** What a configuration file and the environment say about alerts. */
export interface AlertConfig {
  rules: RuleSetting[];
  channels: Channel[];
  servers: ServerEntry[];
  heartbeatUrl?: string;
}

export interface AlertSetup extends AlertConfig {
  /** What links in messages begin with. */
  baseUrl: string;
}
