/**
 * Runs probes in a process of their own, so that parsing large answers cannot delay ingest or alerts. A thread would
 * not do: it shares the few threads that look up names, and a dead DNS server would then hold up pages too.
 */
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { ProbeSetting } from '../../alerts/servers/probe-setting';
import { packagePath } from '../../model/paths';
import { SECOND } from '../../model/time';
import type { Handshake, ProbeOutcome } from './run-probe';

export interface ProbeOrder {
  id: number;
  probe: ProbeSetting;
  first?: Handshake;
}
export interface ProbeAnswer {
  id: number;
  outcome?: ProbeOutcome;
}

/** Resolves to nothing if Tailwatch itself failed or stood still, which says nothing about the server. */
export type RunProbe = (probe: ProbeSetting, first?: Handshake) => Promise<ProbeOutcome | undefined>;

// Node gives half of its threads to looking up names.
const THREADS = 128;
const HUNG_AFTER_MS = 30 * SECOND;
const EXIT_WITHIN_MS = 5 * SECOND;

export class ProbeProcess {
  #child?: ChildProcess;
  #lastId = 0;
  #isStopped = false;
  readonly #waiting = new Map<number, (outcome?: ProbeOutcome) => void>();

  constructor(private readonly report: (problem: unknown) => void) {}

  /** The process starts with the first probe, and again after a crash. */
  readonly run: RunProbe = async (probe, first) => {
    if (this.#isStopped) return undefined;
    const child = (this.#child ??= this.#start());
    const id = ++this.#lastId;
    // The second timer leaves time to read an answer that came while this process was asleep.
    let watchdog = setTimeout(() => {
      watchdog = setTimeout(() => child.kill('SIGKILL'), HUNG_AFTER_MS);
    }, probe.timeoutMs);
    const outcome = await new Promise<ProbeOutcome | undefined>((resolve) => {
      this.#waiting.set(id, resolve);
      child.send({ id, probe, first } satisfies ProbeOrder, (error) => error && resolve(undefined));
    });
    clearTimeout(watchdog);
    this.#waiting.delete(id);
    return outcome;
  };

  async stop(): Promise<void> {
    this.#isStopped = true;
    const child = this.#child;
    if (!child?.connected) return;
    const timer = setTimeout(() => child.kill('SIGKILL'), EXIT_WITHIN_MS);
    child.disconnect();
    await once(child, 'exit');
    clearTimeout(timer);
  }

  #start(): ChildProcess {
    const child = fork(packagePath('dist/cli/probes.js'), {
      env: { ...process.env, UV_THREADPOOL_SIZE: String(THREADS) },
      execArgv: [],
      // What a crash prints can quote a probe's secrets.
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    const ended = (why: unknown): void => {
      if (this.#child !== child) return;
      this.#child = undefined;
      if (!this.#isStopped)
        this.report(`the process that runs probes ended (${String(why)}), and will start again`);
      for (const resolve of this.#waiting.values()) resolve();
    };
    return child
      .on('message', ({ id, outcome }: ProbeAnswer) => this.#waiting.get(id)?.(outcome))
      .on('error', ended)
      .on('exit', (code, signal) => ended(signal ?? `exit code ${code}`));
  }
}
