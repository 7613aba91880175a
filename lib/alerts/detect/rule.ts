/** What a rule must say about itself. Each file in ../rules exports one `Rule`. */
import type { SQL } from 'drizzle-orm';
import type { z } from 'zod';
import type { Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import type { ServerRow } from '../../store/servers/find-server';
import type { Past } from './baseline';
import type { Reading } from './condition';
import type { Evidence, Finding, LiveEvidence, Round, Scope, UsualRate } from './evidence';
import type { FormField } from './form-field';
import type { Severity } from './severity';

export interface CommonSettings {
  enabled: boolean;
  severity: Severity;
}

export interface RuleSettings<Settings> {
  /**
   * With defaults, the rule runs once on every server, and settings override the defaults key by key.
   * With null, it runs once for each setting that somebody adds.
   */
  defaults: Settings | null;
  /** Checks what the API and the configuration file are given, beside `rule`, `server` and `environment`. */
  input: z.ZodRawShape;
  /** Converts or refuses a value whose meaning depends on another. `at` is the path for an error. */
  finish?(parsed: Settings, at: readonly PropertyKey[]): Settings;
  /** The rule's own settings, as the API returns them. */
  stored: z.ZodRawShape;
  fields: FormField[];
  /** How the list of rules words each setting, in order. `#` stands for the value. */
  phrases: Record<string, string>;
}

/** What is known of a server from which little or nothing arrives. */
export type Absence = Pick<Evidence, 'heardSince' | 'traffic' | 'silentTogether' | 'isInSharedAlert'>;

/** Evidence that takes a query for each server, and so is read only while a rule asks for it. */
export interface Needs {
  callers?: readonly Scope[];
  uptime?: boolean;
}

/** The statuses that a finding can give its server, worst first. */
export const TROUBLES = ['circuit_open', 'stuck', 'failing', 'silent', 'slow'] as const;

/** A round reads only the servers and series that some rule selects, in one of these two ways. */
type Selection<Settings> =
  | {
      /** A condition on a row of `tick_rollups`. It selects the row's server and series while the row is fresh. */
      ticks: SQL;
    }
  | {
      /** Select on `isFullRound` alone to be judged every ten seconds, whatever happens. */
      server(
        state: { server: ServerRow; live: LiveEvidence; isFullRound: boolean; now: number } & Absence &
          Pick<Evidence, 'burns'>,
        settings: Settings,
      ): boolean;
      /** The tools and kinds of job whose own calls the rule needs. The whole server's are always read. */
      series(series: Pick<Scope, 'kind' | 'name'>, live: LiveEvidence, settings: Settings): boolean;
    };

/** `unanswered` is every bad outcome but an error. A `slow` call took longer than a finding's `slowMs`. */
export type BadCalls = 'errors' | 'invalid' | 'timeouts' | 'rejected' | 'unanswered' | 'slow' | 'stuck';

interface Definition<Settings> {
  /** Stored with alerts, and used in the API and the configuration file, so it can never change. */
  name: string;
  label: string;
  description: string;
  /** Of an alert's equally severe findings, the one with the lowest rank is its headline. */
  rank: number;
  settings: RuleSettings<Settings>;
  looksAt: Selection<Settings> & {
    /** The scopes whose baselines the rule needs in this round. Each can cost a read of a day's rollups. */
    baselines: null | { select(round: Round, settings: Settings): (scope: Scope) => boolean }['select'];
  };
  /** Asked once the baselines are there. */
  needs?(round: Round, settings: Settings): Needs | undefined;
  /** The server's status while the rule sees the trouble. Without one it is `alerting`. */
  status?: (typeof TROUBLES)[number];
  /**
   * The rule sees trouble late, and for long. So its finding joins an open alert however old that is, and an alert that
   * has no other finding leaves its calls in the baselines, or the other rules would have nothing to compare with.
   */
  isGradual?: boolean;
  /** What the rule takes for usual. A scope's baseline holds the result under the rule's name. */
  learn?(past: Past): UsualRate;
  /** Null if the rule rests on state that is not kept. */
  replay: null | {
    series(series: Pick<Scope, 'kind' | 'name'>, settings: Settings): boolean;
    needsBaseline?(scope: Scope, settings: Settings, now: number): boolean;
    /** Rebuilds past live state, which must then be asked for in order of time. */
    readLive?(db: Db, server: ServerRow, from: number): Promise<(now: number) => LiveEvidence>;
    /** Rebuilds what was known at each moment about the server's absence. */
    readAbsence?(
      db: Db,
      server: ServerRow,
      range: Range,
    ): Promise<(now: number) => Pick<Evidence, 'live' | 'traffic'>>;
  };
  /** The calls among which the cause of the rule's incident is looked for. */
  symptom: {
    /** The bad ones. A rule that is not about calls has none, and its alert no cause and no version. */
    shows: BadCalls[] | ((finding: Finding) => BadCalls[]);
    /** A finding about one tool leaves the calls of the others out. */
    ownToolOnly?: boolean;
  };
  /** Calls during the rule's incident are not typical, so the timeout advice sets them apart. */
  distortsCalls: boolean;
  /** Tells apart the findings of a rule that runs several times on a server. The default is the rule's name. */
  keyOf?(settings: Settings): string;
  /** What a setting of such a rule watches. Of those that watch the same thing, the more exact pattern wins. */
  subjectOf?(settings: Settings): string;
}

type Detection<Settings> =
  | {
      /** Opens, updates or clears the finding about one scope, and returns it if it changed. See `detectSpikes`. */
      judgeScope(scope: Scope, round: Round, settings: Settings): Finding | undefined;
      read?: never;
    }
  | {
      /** Says how the server stands now. `followReading` opens and clears the finding. */
      read(round: Round, settings: Settings, last: Finding | undefined): Reading;
      judgeScope?: never;
    };

export type Rule<Settings extends CommonSettings = CommonSettings> = Definition<Settings> &
  Detection<Settings>;

/** A rule, with the settings that hold for one server. */
export interface Check {
  rule: Rule;
  settings: CommonSettings;
}
