/** Joins one server's overrides to its monitor. The shim, the wrapper, the proxy and the client guard all come here. */
import { WHOLE_SERVER } from '../../../../protocol/conventions.js';
import { getOrCreate } from '../../collections.js';
import { resolveDestination } from '../../export/destination.js';
import { processWide } from '../../process-wide.js';
import { safely } from '../../warn.js';
import type { Monitor } from '../monitor.js';
import type { InstrumentOptions } from '../options.js';
import { hasControl } from './bounds.js';
import { thisMoment } from './moment.js';
import { Overrides } from './overrides.js';
import { OverridePoll } from './poll.js';

// Both SDKs give a request a minute, unless they are told otherwise.
const CLIENT_DEFAULT_MS = 60_000;

export class Control {
  readonly overrides: Overrides;
  /** There is none if nothing is exported, since the dashboard would not know of this process. */
  readonly poll?: OverridePoll;
  /** Called when an override has begun or ended. */
  onChange?: () => void;
  #ids = '';
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly monitor: Monitor,
    /** The newest options, by which heartbeats and circuits go. Each call goes by its own. */
    public options: InstrumentOptions,
  ) {
    const { serverName: server, environment } = monitor.spans;
    this.overrides = new Overrides(
      thisMoment,
      monitor.server.caller === undefined ? undefined : CLIENT_DEFAULT_MS,
    );
    const endpoint = options.adviceEndpoint ?? options.endpoint;
    const destination = monitor.queue.exports && resolveDestination({ ...options, endpoint }, process.env);
    if (!destination) return;
    this.poll = new OverridePoll(
      destination,
      { server, environment },
      (overrides, askedAt) => {
        this.overrides.learn(overrides, askedAt);
        this.#update();
      },
      () => monitor.queue.answeredAt,
    );
    monitor.control = {
      describe: () => this.overrides.describe(this.options),
      stop: () => this.poll?.stop(),
    };
  }

  /** How much longer the whole server's circuit is open by hand, if it is. */
  get openForMs(): number | undefined {
    const { circuit, circuitMs } = this.overrides.settingsFor({ options: this.options });
    return circuit === 'open' ? circuitMs : undefined;
  }

  /** Calls look at the clock themselves. The timer only tells the dashboard and the listeners of an end. */
  #update(): void {
    const { overrides, monitor, options } = this;
    const { inForce } = overrides;
    clearTimeout(this.#timer);
    const nextMs = Math.min(...inForce.map(({ endsInMs }) => endsInMs));
    if (inForce.length > 0) this.#timer = setTimeout(() => safely(() => this.#update()), nextMs + 1).unref();
    const ids = inForce.map(({ id }) => id).join();
    if (ids === this.#ids) return;
    this.#ids = ids;
    for (const [name] of monitor.circuits.entries()) {
      const tool = name === WHOLE_SERVER ? undefined : name;
      if (overrides.settingsFor({ options, tool }).circuit === 'closed') monitor.circuits.close(name);
    }
    monitor.noteChange();
    this.onChange?.();
  }
}

const controls = processWide('controls', () => new Map<Monitor, Control>());

/** Returns nothing unless the options opt in. The first call starts asking the dashboard. */
export function controlFor(server: { monitor: Monitor; options: InstrumentOptions }): Control | undefined {
  const { monitor, options } = server;
  if (!hasControl(options)) return undefined;
  return safely(() => {
    const control = getOrCreate(controls, monitor, () => new Control(monitor, options));
    control.options = options;
    control.poll?.start();
    return control;
  });
}
