/** An entry under `servers`: which servers it is about, and what it sets for them. */
import { z } from 'zod';
import { InputError, parse, pattern } from '../../model/input';
import { cleanEnvironment, cleanName } from '../../model/names';
import { describeObjective, type Objective } from '../../model/objective';
import type { ServerPattern } from '../state/server-pattern';
import { objectivesInput } from './objective-setting';
import { ownershipInput } from './ownership';
import { finishProbe, newProbeSchema, type ProbeSetting, viewOfProbe } from './probe-setting';

/** Each key is set, overridden and removed on its own. */
export interface ServerSettings {
  owner?: string;
  runbook?: string;
  objective?: Objective[];
  probe?: ProbeSetting;
}

export interface ServerEntry extends ServerPattern, ServerSettings {
  source: 'file' | 'browser';
}

/** A key that is left out stays as it is, and null removes it. */
export const settingsChangeSchema = z.strictObject({
  ...ownershipInput,
  objective: objectivesInput.nullish(),
  probe: newProbeSchema.nullish(),
});
export type SettingsChange = z.output<typeof settingsChangeSchema>;

const entrySchema = settingsChangeSchema.extend({ server: pattern, environment: pattern });

export function applyChange(
  { owner, runbook, objective, probe }: SettingsChange,
  old: ServerSettings,
  at: readonly PropertyKey[] = [],
): ServerSettings {
  const changed = {
    owner,
    runbook,
    objective,
    probe: probe && finishProbe(probe, [...at, 'probe'], old.probe),
  };
  const given = Object.entries(changed).filter(([, value]) => value !== undefined);
  const all = Object.entries({ ...old, ...Object.fromEntries(given) });
  return Object.fromEntries(all.filter(([, value]) => value !== null));
}

export const NEEDS_EXACT_NAME = 'must be an exact name, with no *, since it has a probe';

/** Reads the entries of the configuration file. */
export function parseEntries(given: readonly unknown[]): ServerEntry[] {
  const probed = new Set<string>();
  return given.map((input, index) => {
    const at = ['servers', index];
    const entry = parse(entrySchema, input, at);
    if (entry.probe === null) throw new InputError([...at, 'probe'], 'is empty: give a url, or leave it out');
    if (entry.objective === null)
      throw new InputError([...at, 'objective'], 'is empty: give a target, or write none');
    const server = cleanName(entry.server) ?? entry.server;
    const environment = cleanEnvironment(entry.environment) ?? entry.environment;
    if (entry.probe && server.includes('*')) throw new InputError([...at, 'server'], NEEDS_EXACT_NAME);
    if (entry.probe && probed.size === probed.add(`${environment}\n${server.toLowerCase()}`).size)
      throw new InputError([...at, 'probe'], 'is the second for this server and environment');
    return { ...applyChange(entry, {}, at), server, environment, source: 'file' };
  });
}

/** An entry without its secrets. */
export const viewOfEntry = ({
  server,
  environment,
  owner,
  runbook,
  objective,
  probe,
}: ServerEntry): object => ({
  server,
  environment,
  owner,
  runbook,
  objective,
  probe: probe && viewOfProbe(probe),
});

export const describeSetting = (objective: Objective): string =>
  `${describeObjective(objective)} over ${objective.days} days${objective.tool === null ? '' : ` for ${objective.tool}`}`;

/** A change in words, without its secrets. */
export function describeChange({ owner, runbook, objective, probe }: SettingsChange): string {
  // A link's query may hold a key.
  const words = {
    owner,
    runbook: runbook && runbook.split(/[?#]/)[0],
    objective: objective && (objective.map(describeSetting).join(' and ') || 'none'),
    probe: probe && 'set',
  };
  const parts = Object.entries(words).flatMap(([key, value]) =>
    value === undefined ? [] : `${key} ${value ?? 'removed'}`,
  );
  return parts.join(', ') || 'no change';
}
