import { admit, type AdmittedCall, type BreakerRules, type Circuit, NEW_CIRCUIT, record } from './breaker.js';

// A low-level server cannot say which tools exist, so callers could invent names without end.
const MAX_CIRCUITS = 500;

/** `probing` means that a trial call is running, so the circuit may close sooner. */
export type Refusal = { retryInMs: number; probing: boolean; byHand?: boolean };

const refusalOf = ({ state }: Circuit, { retryInMs }: { retryInMs: number }): Refusal => ({
  retryInMs,
  probing: state === 'half_open',
});

export class Circuits {
  readonly #byTool = new Map<string, Circuit>();

  constructor(private readonly onChange: (tool: string, circuit: Circuit, isNew: boolean) => void) {}

  entries(): Iterable<[string, Circuit]> {
    return this.#byTool;
  }

  admit(tool: string, rules: BreakerRules, now: number): { epoch: number } | Refusal {
    const circuit = this.#byTool.get(tool);
    if (!circuit) return { epoch: NEW_CIRCUIT.epoch };
    const admission = admit(circuit, rules, now);
    if (!admission.admitted) return refusalOf(circuit, admission);
    this.#set(tool, admission.circuit);
    return { epoch: admission.circuit.epoch };
  }

  /** What `admit` would refuse with, but it takes no trial call's place. */
  refusal(tool: string, rules: BreakerRules, now: number): Refusal | undefined {
    const circuit = this.#byTool.get(tool) ?? NEW_CIRCUIT;
    const admission = admit(circuit, rules, now);
    return admission.admitted ? undefined : refusalOf(circuit, admission);
  }

  record(tool: string, rules: BreakerRules, call: AdmittedCall, now: number): void {
    const circuit = this.#byTool.get(tool);
    if (!circuit && (['none', 'waiting'].includes(call.health.kind) || !this.#makeRoom())) return;
    this.#set(tool, record(circuit ?? NEW_CIRCUIT, rules, call, now));
  }

  close(tool: string): void {
    const circuit = this.#byTool.get(tool);
    if (circuit) this.#set(tool, { ...NEW_CIRCUIT, epoch: circuit.epoch + 1 });
  }

  #makeRoom(): boolean {
    if (this.#byTool.size < MAX_CIRCUITS) return true;
    for (const [tool, circuit] of this.#byTool) {
      if (circuit.state === 'closed') return this.#byTool.delete(tool);
    }
    return false;
  }

  #set(tool: string, next: Circuit): void {
    const previous = this.#byTool.get(tool);
    this.#byTool.set(tool, next);
    if (next.state !== previous?.state) this.onChange(tool, next, !previous);
  }
}
