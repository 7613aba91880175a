/** The mistakes of a made-up server's five clients, and the sample of its calls that a rule can ask for. */
import { DAY, MINUTE } from '../../lib/model/time';

const CLIENTS = ['a', 'b', 'c', 'd', 'e'];
/** A model gets the arguments of this share of calls wrong, and then of half its retries. */
const MISTAKES = { share: 0.02, again: 0.5 };
/** About once a day, one client spends some minutes on calls that are all invalid. */
const CONFUSION = { everyMs: DAY, meanMs: 5 * MINUTE, perStep: 2 };

export class SimulatedCallers {
  /** Every client's calls to this tool are invalid, as after a deploy that renames an argument. */
  brokenTool;
  #confusion = { from: 0, to: 0 };
  #log = [];

  constructor(tools, random) {
    Object.assign(this, { tools, random });
  }

  #pick(list) {
    return list[Math.floor(this.random() * list.length)];
  }

  /** How many invalid calls come beside a step's `calls` to a tool. */
  invalidCalls(tool, calls, now) {
    const { random } = this;
    if (now > this.#confusion.to) {
      const from = now - CONFUSION.everyMs * Math.log(random());
      const to = from - CONFUSION.meanMs * Math.log(random());
      this.#confusion = { from, to, client: this.#pick(CLIENTS), tool: this.#pick(this.tools).name };
      this.#log = this.#log.filter(({ at }) => at > now - DAY);
    }
    let total = 0;
    const note = (client, count) => {
      this.#log.push({ at: now - 1, tool, client, count });
      total += count;
    };
    if (now >= this.#confusion.from && tool === this.#confusion.tool)
      note(this.#confusion.client, CONFUSION.perStep);
    if (tool === this.brokenTool) for (let left = calls; left > 0; left--) note(this.#pick(CLIENTS), 1);
    else if (calls > 0 && random() < calls * MISTAKES.share)
      note(this.#pick(CLIENTS), 1 + Math.floor(Math.log(random()) / Math.log(MISTAKES.again)));
    return total;
  }

  /** Valid calls come from all clients alike, so they are kept in two halves that no single client explains. */
  sampleOf({ name, slices }, deploy) {
    const groups = [];
    const add = (at, client, outcome, count) =>
      count > 0 &&
      groups.push({ at, client, outcome, count, version: at >= deploy?.at ? deploy.version : 'old' });
    for (let next = this.#log.length - 1; this.#log[next]?.at >= slices.at(-1).from; next--) {
      const { at, tool, client, count } = this.#log[next];
      if (tool === (name ?? tool)) add(at, client, 'caller_error', count);
    }
    for (const { from, calls, ok } of slices) {
      for (const half of ['some', 'others']) {
        add(from, half, 'ok', ok / 2);
        add(from, half, 'error', (calls - ok) / 2);
      }
    }
    return { groups, isCut: false };
  }
}
