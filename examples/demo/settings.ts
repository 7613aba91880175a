/** What a team would set for the demo's servers. Some have no owner, as in a real fleet. */
const runbook = (name: string): string => `https://wiki.example.com/runbooks/${name}`;

export const SETTINGS: Record<string, object> = {
  billing: { owner: 'payments', runbook: runbook('billing'), objective: { target: '99%' } },
  checkout: {
    owner: 'payments',
    runbook: runbook('checkout'),
    objective: { target: '99.5%', tool: 'place_order' },
  },
  crm: { owner: 'support', runbook: runbook('crm') },
  tickets: { owner: 'support', objective: { target: '98%' } },
  calendar: { owner: 'support' },
  browser: { owner: 'platform', runbook: runbook('browser') },
  search: { owner: 'platform', objective: { target: '99.5%', under: '1s' } },
  cache: { owner: 'platform' },
  warehouse: { owner: 'platform', objective: { target: '95%', under: '5s', tool: 'run_query' } },
  music: { owner: 'media', runbook: runbook('music') },
  captions: { owner: 'media' },
};
