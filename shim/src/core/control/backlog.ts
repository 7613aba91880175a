import { AsyncResource } from 'node:async_hooks';
import { TOOL_CALL } from '../../../../protocol/conventions.js';
import { safely } from '../../warn.js';
import type { Message } from '../messages.js';

/**
 * Holds a new process's first tool call until its overrides are known, since a host may start a process for one call.
 * The messages behind that call wait too, so that none overtakes it.
 */
export class Backlog {
  #held?: (() => void)[];

  constructor(private readonly firstAnswer: () => Promise<void> | undefined) {}

  pass(message: Message | undefined, deliver: () => void): void {
    const answered = !this.#held && message?.method === TOOL_CALL ? this.firstAnswer() : undefined;
    if (answered) this.#held = [];
    void answered?.then(() => this.release());
    if (this.#held) this.#held.push(AsyncResource.bind(deliver));
    else deliver();
  }

  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const deliver of held) safely(deliver);
  }
}
