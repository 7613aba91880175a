import { readFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { rootCause } from '../../model/errors';
import { record } from '../../store/access/audit';
import type { Db } from '../../store/db/database';
import { parseConfigText, withEnvironment } from './config';
import type { AlertConfig, AlertSetup } from './setup';

const KEYS = ['rules', 'channels', 'servers', 'heartbeatUrl'] as const;

/**
 * Keeps the settings in line with the configuration file. It reads the file, and does not watch it, since a watch is lost
 * when an editor replaces the file or Kubernetes swaps a link, and never fires on some network file systems.
 */
export class ConfigReloader {
  /** The file's text or why it cannot be read: as it was last seen, and as it was last acted on. */
  #seen: string | undefined;
  #settled: string | undefined;

  constructor(
    private readonly db: Db,
    private readonly setup: AlertSetup,
    private readonly file: string,
    private readonly env: Record<string, string | undefined>,
    private readonly report: (problem: string) => void,
  ) {}

  /** A change counts once two checks in a row have seen it, so a file that is half written is never used. */
  async check(now: number): Promise<void> {
    const { setup, file } = this;
    const read = await readFile(file, 'utf8').catch(({ code }: NodeJS.ErrnoException) => ({ code }));
    const [before, state] = [this.#seen, JSON.stringify(read)];
    this.#seen = state;
    if (state !== before || state === this.#settled) return;

    let next: AlertConfig;
    try {
      if (typeof read !== 'string') throw new Error(`${file} cannot be read (${read.code})`);
      next = withEnvironment(parseConfigText(read, file, this.env), this.env);
      // A write that failed leaves an empty file, which must not take away every channel.
      if (read.trim() === '' && this.#changedIn(next).length > 0)
        throw new Error(`${file} is empty: to remove every setting, write {} in it`);
    } catch (error) {
      this.#settled = state;
      setup.configProblem = { since: setup.configProblem?.since ?? now, reason: rootCause(error) };
      return this.report(`the last good configuration stays in force: ${setup.configProblem.reason}`);
    }
    const changed = this.#changedIn(next);
    if (changed.length > 0) {
      // If this fails, the next check tries again.
      const actor = { kind: 'file', name: 'the configuration file', identity: file } as const;
      await record(
        this.db,
        { actor, action: 'config.reload', subject: `Changed: ${changed.join(', ')}` },
        now,
      );
    }
    Object.assign(setup, Object.fromEntries(changed.map((key) => [key, next[key]])), {
      configProblem: undefined,
    });
    this.#settled = state;
  }

  #changedIn(next: AlertConfig): (typeof KEYS)[number][] {
    return KEYS.filter((key) => !isDeepStrictEqual(this.setup[key], next[key]));
  }
}
