/**
 * Plays a sequence of commands on a system, and holds it to the promises of docs/alerts.md, channels.md and overrides.md.
 * A system is the state machine in memory, or the real store with its evaluator and dispatcher.
 */
import assert from 'node:assert/strict';
import { tunable } from '../../../lib/alerts/detect/tuning';
import { CHANNELS, RULE_NAMES, SERVERS } from './commands';
import { Receiver } from './receiver';

const promise = (isKept, words) => assert.ok(isKept, `Broken promise: ${words}`);

export class Scenario {
  /** Each is "server rule". */
  troubles = new Set();
  ruleEdits = new Map();
  silences = [];
  /** By server: until when its circuits are open by hand. */
  openUntil = new Map();
  /** By name: the channel's route, and the address that it leads to now. */
  channels = new Map();
  receivers = new Map();
  slowAttempts = [];
  /** By id: each alert as it was last seen, with what has happened to it. */
  alerts = new Map();
  hasLostAnswers = false;
  broken = [];

  /** Rules under real names, which read this scenario's troubles. `minCount` tells them the server. */
  rules = RULE_NAMES.map((name) => ({
    name,
    settings: tunable({ severity: 'critical' }),
    looksAt: { server: () => true, series: () => false, baselines: null },
    read: ({ now }, { minCount }) =>
      this.troubles.has(`${SERVERS[minCount - 1]} ${name}`)
        ? { tool: name, summary: 'in trouble', count: 1, of: 1, since: now }
        : 'healthy',
  }));
  fileRules = RULE_NAMES.flatMap((rule) =>
    SERVERS.map((server, at) => ({ rule, server, environment: '*', minCount: at + 1 })),
  );

  constructor(public now) {}

  async play(system, commands) {
    this.system = system;
    for (const channel of Object.keys(CHANNELS))
      await this.editChannel({ channel, servers: [], severities: [], moves: true });
    for (const command of commands) {
      await this[command.name](command);
      await this.#observe();
    }
    await this.#calmDown();
    await this.#recoverAll();
  }

  // What can happen.

  fire({ servers, rule }) {
    for (const server of servers) this.troubles.add(`${server} ${rule}`);
    return this.#round();
  }

  recover({ servers }) {
    for (const server of servers) for (const rule of RULE_NAMES) this.troubles.delete(`${server} ${rule}`);
    return this.#round();
  }

  async pass({ seconds }) {
    await this.#endSlowAttempts();
    this.now += seconds * 1_000;
    if (seconds > 86_400) for (const alert of this.alerts.values()) alert.causes++;
    await this.#round();
    await this.deliver();
    await this.#checkAlertmanagerIsKeptUp();
    // A group's news can wait for a minute.
    for (const name of this.channels.keys())
      await this.#checkIsUpToDate(name, ({ groupId }) => groupId === null);
  }

  async deliver() {
    await this.system.deliver();
    await this.#endSlowAttempts();
    await this.system.deliver();
  }

  async acknowledge({ server }) {
    const alert = this.#firingOn(server);
    if (alert) await this.system.acknowledge(alert.id);
  }

  async resolve({ server }) {
    const alert = this.#firingOn(server);
    // Time moves on, as it does between any round and a person's click.
    this.now++;
    if (alert) await this.system.resolve(alert.id);
  }

  async silence({ servers, rule, minutes }) {
    this.silences.push({ servers, rule, until: this.now + minutes * 60_000 });
    await this.system.addSilence({
      server: servers.join(', ').toUpperCase(),
      rule,
      minutes,
      reason: 'a test',
    });
  }

  endSilences() {
    this.silences = [];
    return this.system.endSilences();
  }

  openCircuit({ server, minutes }) {
    this.openUntil.set(server, this.now + minutes * 60_000);
    return this.system.openCircuit(server, minutes);
  }

  async editRule({ rule, to }) {
    this.ruleEdits.set(rule, to);
    await this.system.setRule(rule, to);
  }

  async editChannel({ channel: name, servers, severities, moves }) {
    const old = this.channels.get(name);
    const address = !old || moves ? `${name}-${this.receivers.size}` : old.address;
    if (address !== old?.address) this.receivers.set(address, new Receiver(CHANNELS[name]));
    this.channels.set(name, { servers, severities, address });
    for (const alert of this.alerts.values()) alert.causes++;
    if (name === 'file') this.#loseAnswers();
    await this.system.saveChannel(name, { name, type: CHANNELS[name], servers, severities }, address);
    const waiting = await this.#waitingFor(name);
    promise(
      waiting.every(({ nextAt }) => nextAt <= this.now),
      'an edit ends every pause of its channel',
    );
  }

  async removeChannel({ channel }) {
    if (this.channels.delete(channel)) await this.system.removeChannel(channel);
  }

  setMood({ channels, mood }) {
    for (const name of channels) if (this.channels.has(name)) this.#receiverOf(name).mood = mood;
  }

  async retry({ channel }) {
    const waiting = (await this.#waitingFor(channel)).at(-1);
    if (waiting) await this.system.retry(waiting.id);
  }

  /** The receiver has the request, and its answer comes after whatever happens next. */
  async beginSlowAttempt({ channel }) {
    const end = this.channels.has(channel) && (await this.system.beginAttempt(channel));
    if (end) this.slowAttempts.push(end);
  }

  /** The process is killed, and the answers to its attempts are lost. */
  restart() {
    this.#loseAnswers();
    return this.system.restart();
  }

  #loseAnswers() {
    this.hasLostAnswers ||= this.slowAttempts.splice(0).length > 0;
  }

  async #endSlowAttempts() {
    for (const end of this.slowAttempts.splice(0)) await end();
  }

  // What the docs say should be so.

  #receiverOf = (name) => this.receivers.get(this.channels.get(name).address);
  #firing = () => [...this.alerts.values()].filter(({ resolvedAt }) => resolvedAt === null);
  #firingOn = (server) => this.#firing().find((alert) => alert.server === server);
  #waitingFor = async (name) =>
    (await this.system.deliveries(name)).filter(({ state }) => state === 'pending');
  #isOn = (rule) => this.ruleEdits.get(rule)?.enabled !== false;

  #isSilenced({ server, rules }) {
    const own = this.silences.filter(({ servers, until }) => until > this.now && servers.includes(server));
    return rules.every((rule) => own.some((silence) => (silence.rule ?? rule) === rule));
  }

  #isRouted(name, { server, severity }) {
    const { servers, severities } = this.channels.get(name);
    const takes = (list, value) => list.length === 0 || value === undefined || list.includes(value);
    return takes(servers, server) && takes(severities, severity);
  }

  async #observe() {
    assert.deepEqual(this.broken, []);
    for (const { alert, server } of await this.system.alerts()) {
      const old = this.alerts.get(alert.id);
      const open = alert.findings.filter(({ clearedAt }) => clearedAt === undefined);
      const rules = (alert.resolvedAt === null ? open : alert.findings).map(({ rule }) => rule);
      const seen = { causes: 1, ...old, ...alert, server: server.name, rules };
      seen.isSilenced = alert.resolvedAt === null && this.#isSilenced(seen);
      this.alerts.set(alert.id, seen);
      if (!old || old.resolvedAt !== null) {
        promise(!old || alert.resolvedAt === old.resolvedAt, 'a resolved alert stays resolved');
      } else if (alert.resolvedAt !== null) {
        const isRecovery = !alert.byHand && !alert.closedBecause;
        const goesOn = old.rules.some((rule) => this.troubles.has(`${seen.server} ${rule}`));
        promise(!(isRecovery && goesOn), 'an alert reads as recovered only if its trouble is over');
        promise(
          !(isRecovery && alert.resolvedAt < (this.openUntil.get(seen.server) ?? 0)),
          'a circuit that is open by hand resolves no outage',
        );
      } else {
        if (old.severity !== alert.severity) seen.causes++;
        if (old.severity === 'warning' && alert.severity === 'critical')
          promise(
            alert.acknowledgedAt === null,
            'a warning that turns critical has to be acknowledged again',
          );
        if (old.isSilenced && !seen.isSilenced)
          Object.assign(seen, { causes: seen.causes + 1, unsilencedAt: this.now });
        if (old.isSilenced && !seen.isSilenced)
          promise(alert.acknowledgedAt === null, 'the end of a silence undoes an acknowledgement');
      }
    }
  }

  async #round() {
    this.now++;
    await this.system.round();
    await this.#observe();
    for (const server of SERVERS) {
      const firing = this.#firing().filter((alert) => alert.server === server);
      const troubled = RULE_NAMES.filter(
        (rule) => this.#isOn(rule) && this.troubles.has(`${server} ${rule}`),
      );
      promise(firing.length <= 1, 'one incident is one alert');
      promise(troubled.length === 0 || firing.length === 1, 'trouble has an alert');
      if (!firing[0]) continue;
      promise(firing[0].rules.every(this.#isOn), 'a rule that is off holds no alert open');
      const severities = firing[0].rules.map((rule) => this.ruleEdits.get(rule)?.severity ?? 'critical');
      if (firing[0].findings.length === severities.length)
        promise(
          firing[0].severity === severities.toSorted()[0],
          'an alert has the severity that its rules have now',
        );
    }
  }

  /** Called by the system for each request, as it leaves. */
  receive(address, body) {
    const receiver = this.receivers.get(address);
    return receiver.receive(body, this.now, (message) => {
      try {
        this.#checkMessage(address, receiver, message);
      } catch (error) {
        this.broken.push(`${address}: ${error.message}`);
      }
    });
  }

  #checkMessage(address, receiver, { key, isEnd, isAcknowledgement, repeat, alerts: told }) {
    const [name] = address.split('-');
    promise(this.channels.get(name)?.address === address, 'nothing goes to an address that was edited away');
    const isAlertmanager = receiver.type === 'alertmanager';
    const held = [...(receiver.open.get(key)?.alerts.values() ?? [])];
    if (isAcknowledgement) {
      promise(receiver.type === 'pagerduty', 'a webhook gets no new type of message unless it asks');
      const firing = this.#firing().filter(({ id, groupId }) => key.includes(groupId ?? id));
      promise(
        firing.some(({ acknowledgedAt }) => acknowledgedAt !== null),
        'an acknowledgement is sent only while it holds',
      );
      return;
    }
    if (isEnd) {
      // Alertmanager cannot keep an alert that it is not to announce, nor one under its old severity.
      const mayEnd = ({ id }) =>
        this.alerts.get(id).resolvedAt !== null || (isAlertmanager && this.alerts.get(id).causes > 1);
      // PagerDuty's incident gives way to a new one, when its alert or one of its group must page again.
      const isHandover =
        receiver.type === 'pagerduty' &&
        [...this.alerts.values()].some(
          ({ id, groupId, causes }) => key.includes(groupId ?? id) && causes > 1,
        );
      promise(isHandover || held.every(mayEnd), 'no channel is told that an alert has ended while it fires');
      return;
    }
    const alerts = told.map(({ id }) => this.alerts.get(id));
    const isKeptUp =
      isAlertmanager && receiver.taken.some((one) => one.key === key && one.alerts[0].id === told[0].id);
    promise(isKeptUp || !alerts.some((alert) => this.#isSilenced(alert)), 'a silence stops the paging');
    promise(
      alerts.every(({ server }) => this.#isRouted(name, { server })),
      'an alert goes only where it is routed',
    );
    const endedAfter = ({ id }) => {
      const page = receiver.taken.indexOf(receiver.pagesOf(id)[0]);
      return page >= 0 && receiver.taken.slice(page).some((one) => one.isEnd && one.key === key);
    };
    promise(isAlertmanager || !alerts.some(endedAfter), 'no page comes after its resolve');
    if (repeat) {
      promise(
        told.every((alert) => this.#isRouted(name, alert)),
        'an alert repeats only where it is routed',
      );
      promise(
        alerts.some((alert) => alert.acknowledgedAt === null && alert.resolvedAt === null),
        'an alert repeats only until it is acknowledged',
      );
    } else if (receiver.type === 'webhook' && alerts[0].groupId === null) {
      const pages = receiver.pagesOf(alerts[0].id).filter((page) => !page.repeat && page.isConfirmed);
      // The answer to a page is lost in a crash, and then the same one comes again.
      const distinct = new Set(pages.map((page) => JSON.stringify(page.alerts)));
      promise(distinct.size <= alerts[0].causes, 'a page has a cause');
    }
  }

  async #checkAlertmanagerIsKeptUp() {
    const receiver = this.channels.has('am') && this.#receiverOf('am');
    if (!receiver || (await this.#waitingFor('am')).length > 0) return;
    for (const alert of this.#firing()) {
      const isHeld =
        !this.hasLostAnswers && receiver.pagesOf(alert.id).some(({ isConfirmed }) => isConfirmed);
      if (isHeld && alert.causes === 1 && this.#isRouted('am', alert))
        promise(
          receiver.firing(this.now).some(({ id }) => id === alert.id),
          'a silence does not end an alert in Alertmanager',
        );
    }
  }

  /** A channel for which nothing is waiting has had all the news. */
  async #checkIsUpToDate(name, counts) {
    if ((await this.#waitingFor(name)).length > 0) return;
    const receiver = this.#receiverOf(name);
    const held = receiver.firing(this.now);
    for (const alert of this.#firing().filter(counts)) {
      if (alert.isSilenced || !this.#isRouted(name, alert)) continue;
      const severities = held.filter(({ id }) => id === alert.id).map(({ severity }) => severity);
      promise(severities.join() === alert.severity, `${name} knows of each firing alert, with its severity`);
      const page = receiver.pagesOf(alert.id).findLast(({ repeat }) => !repeat);
      promise(page.at >= (alert.unsilencedAt ?? 0), 'an alert that outlasts its silence pages again');
      if (receiver.type === 'pagerduty' && alert.groupId === null)
        promise(
          receiver.open.get(page.key).openedAt >= (alert.unsilencedAt ?? 0),
          'the page after a silence is on an incident that nobody has acknowledged',
        );
    }
  }

  /** With every receiver well again, each must come to hold just what is firing. */
  async #calmDown() {
    await this.#endSlowAttempts();
    for (const receiver of this.receivers.values()) receiver.mood = 'well';
    for (const seconds of [1_900, 70, 70, 70]) await this.pass({ seconds });
    await this.endSilences();
    await this.#observe();
    for (const seconds of [70, 70]) await this.pass({ seconds });
    const calmAt = this.now;
    await this.pass({ seconds: 1_800 });
    for (const name of this.channels.keys()) {
      promise(
        (await this.#waitingFor(name)).length === 0,
        'what waits is delivered once the channel is mended',
      );
      await this.#checkIsUpToDate(name, () => true);
      for (const alert of this.#firing()) {
        const wasReminded = this.#receiverOf(name).pagesOf(alert.id).at(-1)?.at > calmAt;
        if (this.#isRouted(name, alert))
          promise(wasReminded || alert.acknowledgedAt !== null, 'an alert repeats until it is acknowledged');
        else promise(!wasReminded, 'a channel that no longer takes an alert is not reminded of it');
      }
    }
  }

  async #recoverAll() {
    await this.recover({ servers: SERVERS });
    for (const seconds of [700, 3, 3]) await this.pass({ seconds });
    await this.#observe();
    promise(this.#firing().length === 0, 'an alert resolves when its server is healthy');
    promise(
      [...this.alerts.values()].every(({ settled }) => settled),
      'a resolved alert is finished with',
    );
    for (const name of this.channels.keys()) {
      const gaveUp = (await this.system.deliveries(name)).some(
        ({ state, type }) => state === 'failed' && type === 'alert.resolved',
      );
      promise(
        gaveUp || this.#receiverOf(name).firing(this.now).length === 0,
        `no incident is left open at ${name}`,
      );
    }
  }
}
