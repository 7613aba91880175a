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

/** A reload replaces its values in place, so keep the object and not its parts. */
export interface AlertSetup extends AlertConfig {
  /** What links in messages begin with. */
  baseUrl: string;
  /** Set while the file cannot be used, and its last good settings stay in force. */
  configProblem?: { since: number; reason: string };
}
