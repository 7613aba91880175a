/** What a receiver makes of the bytes that it is sent, as its vendor documents. */
import { MOODS } from './commands';

const idIn = (link) => link.split('/').at(-1);

const READERS = {
  webhook: ({ type, data }) => [
    {
      key: data.id,
      isEnd: type === 'alert.resolved',
      isAcknowledgement: type === 'alert.acknowledged',
      repeat: data.repeat,
      alerts: data.alerts ?? [{ ...data, id: idIn(data.url) }],
    },
  ],
  pagerduty({ dedup_key: key, event_action: action, payload }) {
    const details = payload?.custom_details;
    return [
      {
        key,
        isEnd: action === 'resolve',
        isAcknowledgement: action === 'acknowledge',
        alerts: details ? (details.alerts ?? [details]) : [],
      },
    ];
  },
  alertmanager: (entries, now) =>
    entries.map(({ labels, endsAt, generatorURL }) => ({
      key: JSON.stringify(labels),
      isEnd: Date.parse(endsAt) <= now,
      lapsesAt: Date.parse(endsAt),
      alerts: [{ ...labels, id: idIn(generatorURL) }],
    })),
};

export class Receiver {
  mood = 'well';
  /** The incidents that are open, by the key that the receiver knows them under. */
  open = new Map();
  /** Every message that it acted on. */
  taken = [];

  constructor(readonly type) {}

  /** `inspect` sees each message before it has any effect. */
  receive(body, now, inspect) {
    const { takes, ...answer } = MOODS[this.mood];
    for (const message of READERS[this.type](JSON.parse(body), now)) {
      inspect(message);
      if (!takes || message.isAcknowledgement) continue;
      this.taken.push({ ...message, at: now, isConfirmed: answer.status === 200 });
      const openedAt = this.open.get(message.key)?.openedAt ?? now;
      const alerts = new Map(this.open.get(message.key)?.alerts);
      // Alertmanager has one alert under a key, where the others gather a group's.
      if (message.lapsesAt) alerts.clear();
      for (const alert of message.alerts) alerts.set(alert.id, alert);
      if (message.isEnd) this.open.delete(message.key);
      else this.open.set(message.key, { alerts, openedAt, lapsesAt: message.lapsesAt ?? Infinity });
    }
    return answer;
  }

  /** What it holds to be firing now. */
  firing(now) {
    return [...this.open.values()].flatMap(({ alerts, lapsesAt }) =>
      lapsesAt > now ? [...alerts.values()] : [],
    );
  }

  pagesOf(id) {
    return this.taken.filter(({ isEnd, alerts }) => !isEnd && alerts.some((alert) => alert.id === id));
  }
}
