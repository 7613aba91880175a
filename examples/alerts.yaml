# tailwatch --config examples/alerts.yaml
rules:
  - rule: latency_spike
    server: batch-*
    enabled: false
  - rule: timeout_spike
    server: browser
    minRate: 10%
  - rule: threshold
    server: search
    environment: production
    metric: p95
    above: 1.5s
    severity: warning

channels:
  - name: on-call
    type: pagerduty
    routingKey: ${PAGERDUTY_ROUTING_KEY}
    severities: [critical]
  - name: team
    type: slack
    url: ${SLACK_WEBHOOK_URL}
    environments: ['*']
    repeatMinutes: 240

servers:
  - server: billing, checkout
    owner: payments
    runbook: https://wiki.example.com/payments
    objective: { target: 99.5%, under: 2s }
