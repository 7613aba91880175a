/** A job's record, which a store need not understand. */
export interface Entry {
  text: string;
  /** From when `due` lists it, in milliseconds since the epoch. */
  dueAt: number;
}

/**
 * Where jobs are kept. `kind` names a server's job, and `slot` one job of that kind; both are short, and hold
 * only letters, digits, "_" and "-". Every change is a compare-and-swap, so any number of processes can share one.
 */
export interface JobStore {
  /** `version` differs after every change, and never comes back. */
  read(kind: string, slot: string): Promise<(Entry & { version: string }) | undefined>;
  /**
   * Durably puts `next` (or nothing) in the slot if it still holds `version` (or nothing), and says whether it did.
   */
  swap(kind: string, slot: string, version: string | undefined, next: Entry | undefined): Promise<boolean>;
  /** The slots whose `dueAt` is at or before `time`. */
  due(kind: string, time: number): Promise<string[]>;
}
