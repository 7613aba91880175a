/** The overrides that one server has been told of, and what they make of a call's policy. */
import type { Attributes } from '@opentelemetry/api';
import { ATTR, EVENT, WHOLE_SERVER } from '../../../../protocol/conventions.js';
import { field, textField } from '../../../../protocol/fields.js';
import {
  HAND_CIRCUITS,
  type Instruction,
  MAX_OVERRIDE_MS,
  type OverrideSettings,
  withinBounds,
} from '../../../../protocol/overrides.js';
import { shortName } from '../call-span.js';
import type { InstrumentOptions } from '../options.js';
import type { Policy } from '../policy.js';
import { boundsFor, optionsOfTool } from './bounds.js';
import { type Moment, msBetween } from './moment.js';

const isPositive = (value: unknown): value is number => typeof value === 'number' && value > 0;

/** Takes only what an override may say, whatever else the answer holds. */
function readInstruction(item: unknown): Instruction | [] {
  const [id, endsInMs, timeoutMs] = [
    textField(item, 'id'),
    field(item, 'endsInMs'),
    field(item, 'timeoutMs'),
  ];
  if (!id || !isPositive(endsInMs)) return [];
  return {
    id,
    tool: textField(item, 'tool'),
    timeoutMs: isPositive(timeoutMs) ? timeoutMs : undefined,
    circuit: HAND_CIRCUITS.find((state) => state === field(item, 'circuit')),
    endsInMs,
  };
}

/** The calls that an override may be about. Without a tool, they are those of a tool with no options of its own. */
export interface Subject {
  options: InstrumentOptions;
  tool?: string;
  isWaitTool?: boolean;
}

export class Overrides {
  /** A tool's own come before the whole server's, and then the newest first. */
  #known: Instruction[] = [];
  #askedAt?: Moment;

  constructor(
    private readonly now: () => Moment,
    /** The limit of a call that the options give none. */
    private readonly impliedMs?: number,
  ) {}

  /** Replaces all that was known. The items come oldest first. */
  learn(items: readonly unknown[], askedAt: Moment): void {
    const latestMs = msBetween(askedAt, this.now()) + MAX_OVERRIDE_MS;
    this.#askedAt = askedAt;
    this.#known = items
      .flatMap(readInstruction)
      .map((one) => ({ ...one, endsInMs: Math.min(one.endsInMs, latestMs) }))
      .toReversed()
      .toSorted((a, b) => Number(a.tool === undefined) - Number(b.tool === undefined));
  }

  /** Each one's `endsInMs` counts from now. */
  get inForce(): Instruction[] {
    if (!this.#askedAt || this.#known.length === 0) return [];
    const passedMs = msBetween(this.#askedAt, this.now());
    this.#known = this.#known.filter(({ endsInMs }) => endsInMs > passedMs);
    return this.#known.map((one) => ({ ...one, endsInMs: one.endsInMs - passedMs }));
  }

  /** The settings in force for a call, and how long its circuit's lasts. */
  settingsFor(subject: Subject): OverrideSettings & { circuitMs?: number } {
    const all = this.inForce.map((one) => ({ ...this.#obeyed(one, subject), endsInMs: one.endsInMs }));
    const { circuit, endsInMs: circuitMs } = all.find((one) => one.circuit) ?? {};
    return { timeoutMs: all.find((one) => one.timeoutMs)?.timeoutMs, circuit, circuitMs };
  }

  applyTo(policy: Policy, subject: Subject): Policy {
    if (this.#known.length === 0) return policy;
    const { timeoutMs, circuit, circuitMs } = this.settingsFor(subject);
    return {
      ...policy,
      ...(timeoutMs && { timeoutMs, isTrial: undefined, isOverridden: true }),
      ...(circuit === 'open' && { refusedForMs: circuitMs, isOverridden: true }),
      ...(circuit === 'closed' && { breaker: undefined }),
    };
  }

  /** What a heartbeat says: the bounds, and each override as far as it is obeyed. */
  describe(options: InstrumentOptions): [event: string, Attributes][] {
    const tools = [undefined, ...Object.keys(options.tools ?? {})];
    const [general, ...particular] = tools.map((tool) => boundsFor(options, tool, this.impliedMs));
    const bounds = [general!, ...particular].flatMap((own, at): [string, Attributes][] => {
      if (at > 0 && JSON.stringify(own) === JSON.stringify(general)) return [];
      const attributes = {
        [ATTR.tool]: shortName(tools[at]) ?? WHOLE_SERVER,
        [ATTR.controlAllow]: own.allow.join(),
        [ATTR.controlMinMs]: own.minTimeoutMs,
        [ATTR.controlMaxMs]: own.maxTimeoutMs,
      };
      return [[EVENT.bounds, attributes]];
    });
    const obeyed = this.inForce.flatMap((one): [string, Attributes][] => {
      const settings = (one.tool === undefined ? tools : [one.tool])
        .map((tool) => this.#obeyed(one, { options, tool }))
        .find(({ timeoutMs, circuit }) => timeoutMs ?? circuit);
      if (!settings) return [];
      const { timeoutMs, circuit } = settings;
      return [
        [
          EVENT.override,
          { [ATTR.overrideId]: one.id, [ATTR.limitMs]: timeoutMs, [ATTR.circuitState]: circuit },
        ],
      ];
    });
    return [...bounds, ...obeyed];
  }

  /** An override of the whole server passes over the tools that the server's own deadline or breaker would. */
  #obeyed(one: Instruction, { options, tool, isWaitTool }: Subject): OverrideSettings {
    const isWide = one.tool === undefined;
    if (isWide ? isWaitTool : one.tool !== tool) return {};
    const own = isWide ? optionsOfTool(options, tool) : {};
    const asked = {
      timeoutMs: own.timeoutMs === false ? undefined : one.timeoutMs,
      circuit: own.breaker === false ? undefined : one.circuit,
    };
    return withinBounds(asked, boundsFor(options, tool, this.impliedMs));
  }
}
