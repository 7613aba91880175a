/** The state machine alone, with its state in memory and its requests handed straight to the scenario. */
import { typeOf } from '../../../lib/alerts/channels';
import { reportOn } from '../../../lib/alerts/deliver/retry';
import { NO_LIVE_STATE } from '../../../lib/alerts/detect/evidence';
import { checksFor } from '../../../lib/alerts/state/checks';
import { channelStateOf, waitingIn } from '../../../lib/alerts/state/draft';
import { step } from '../../../lib/alerts/state/machine';
import { SERVERS } from './commands';

export function inMemory(scenario) {
  let state = { alerts: new Map(), outbox: new Map(), channels: new Map() };
  let silences = [];
  let added = 0;
  const [channels, ruleEdits, opened] = [new Map(), new Map(), new Map()];
  const apply = (event) => void (state = step(state, event, { now: scenario.now, silences }));
  const waitingFor = (name) => (channels.has(name) ? waitingIn(state, channels.get(name).id) : []);

  function gather(name, at) {
    const server = { id: at + 1, name, environment: 'default', version: null };
    const ends = [...state.alerts.values()].map(({ alert }) =>
      alert.serverId === server.id ? (alert.resolvedAt ?? 0) : 0,
    );
    const checks = checksFor([...scenario.fileRules, ...ruleEdits.values()], server, scenario.rules);
    const live = { ...NO_LIVE_STATE, overrides: opened.get(name) };
    return {
      server,
      checks,
      evidence: { live, scopes: [], notBefore: Math.max(0, ...ends), briefIncidents: [] },
    };
  }

  function beginAttempt(name) {
    const channel = channels.get(name);
    const { pausedUntil, leasedUntil } = channelStateOf(state, channel.id);
    const delivery = waitingFor(name).find(
      (one, at, all) => one.nextAt <= scenario.now && all.findIndex(({ key }) => key === one.key) === at,
    );
    if (!delivery || Math.max(pausedUntil, leasedUntil ?? 0) > scenario.now) return undefined;
    apply({ type: 'attempt began', deliveryId: delivery.id });
    const attempt = { ...channelStateOf(state, channel.id), channel, delivery };
    const { body } = typeOf(channel).format(delivery.notice, channel, { id: delivery.id, now: scenario.now });
    const answer = scenario.receive(channel.address, body);
    const tried = { number: delivery.attempts + 1, jitter: 0, secrets: [] };
    return () =>
      apply({
        type: 'attempt ended',
        attempt,
        report: reportOn(answer, typeOf(channel), tried, scenario.now),
      });
  }

  const restart = () => apply({ type: 'started', channels: [channels.get('file')] });

  return {
    restart,
    beginAttempt,
    round: () =>
      apply({ type: 'round', gathered: SERVERS.map(gather), channels: [...channels.values()], baseUrl: '' }),
    deliver() {
      for (const name of channels.keys()) for (let end; (end = beginAttempt(name));) end();
    },
    alerts: () => state.alerts.values(),
    deliveries: (name) =>
      [...state.outbox.values()]
        .filter(({ channelId }) => channelId === channels.get(name)?.id)
        .map((one) => ({
          ...one,
          type: one.notice.type,
          nextAt: Math.max(one.nextAt, channelStateOf(state, one.channelId).pausedUntil),
        })),
    acknowledge: (alertId) => apply({ type: 'acknowledged', alertId }),
    resolve: (alertId) => apply({ type: 'resolved by hand', alertId }),
    retry: (deliveryId) => apply({ type: 'retry asked', deliveryId }),
    addSilence({ server, rule, minutes }) {
      silences = [
        ...silences,
        { server, environment: '*', rule, expiresAt: scenario.now + minutes * 60_000 },
      ];
      apply({ type: 'silences changed' });
    },
    endSilences() {
      silences = [];
      apply({ type: 'silences changed' });
    },
    openCircuit: (name, minutes) =>
      opened.set(name, [
        { tool: null, circuit: 'open', from: scenario.now, to: scenario.now + minutes * 60_000 },
      ]),
    setRule: (rule, to) => ruleEdits.set(rule, { rule, server: '*', environment: '*', ...to }),
    saveChannel(name, setting, address) {
      const old = channels.get(name);
      const id = old?.id ?? `${name} ${++added}`;
      const channel = {
        ...setting,
        id,
        address,
        url: `http://127.0.0.1/${address}`,
        environments: [],
        repeatMinutes: 30,
      };
      channels.set(name, channel);
      if (name === 'file') restart();
      else if (old) apply({ type: 'channel edited', channel, hasMoved: address !== old.address });
    },
    removeChannel(name) {
      apply({ type: 'channel removed', channelId: channels.get(name).id });
      channels.delete(name);
    },
  };
}
