/** What a team would set for the demo's servers. Some have no owner, as in a real fleet. */
const runbook = (name: string): string => `https://wiki.example.com/runbooks/${name}`;

export const SETTINGS: Record<string, object> = {
  billing: { owner: 'payments', runbook: runbook('billing') },
  checkout: { owner: 'payments', runbook: runbook('checkout') },
  crm: { owner: 'support', runbook: runbook('crm') },
  tickets: { owner: 'support' },
  calendar: { owner: 'support' },
  browser: { owner: 'platform', runbook: runbook('browser') },
  search: { owner: 'platform' },
  cache: { owner: 'platform' },
  warehouse: { owner: 'platform' },
  music: { owner: 'media', runbook: runbook('music') },
  captions: { owner: 'media' },
};
