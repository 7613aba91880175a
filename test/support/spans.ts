import { randomBytes } from 'node:crypto';

export const id = (bytes) => randomBytes(bytes).toString('hex');
const nanos = (ms) =>
  (BigInt(Math.floor(ms)) * 1_000_000n + BigInt(Math.round((ms - Math.floor(ms)) * 1e6))).toString();
const FIELDS = { string: 'stringValue', number: 'doubleValue', boolean: 'boolValue' };

export const attributes = (values) =>
  Object.entries(values).flatMap(([key, value]) =>
    value === undefined ? [] : { key, value: { [FIELDS[typeof value]]: value } },
  );

/** A span in OTLP's JSON: by default a server's, for a call to `tool` that ended at `end`. */
export function span({ end, ms = 10, tool = 'search', outcome, with: extra, ...fields }) {
  return {
    traceId: id(16),
    spanId: id(8),
    name: 'any name',
    kind: 2,
    startTimeUnixNano: (BigInt(nanos(end)) - BigInt(nanos(ms))).toString(),
    endTimeUnixNano: nanos(end),
    attributes: attributes({
      'mcp.method.name': 'tools/call',
      'gen_ai.tool.name': tool,
      'tailwatch.outcome': outcome,
      ...extra,
    }),
    ...fields,
  };
}

export const many = (count, fields) =>
  Array.from({ length: count }, (_, at) => span(typeof fields === 'function' ? fields(at) : fields));

export function heartbeat({
  end,
  sequence,
  intervalMs = 1_000,
  running = [],
  circuits = [],
  jobs = [],
  with: extra,
}) {
  const events = (name, list) => list.map((values) => ({ name, attributes: attributes(values) }));
  return {
    ...span({ end, ms: 0, kind: 1 }),
    attributes: attributes({
      'tailwatch.role': 'heartbeat',
      'tailwatch.transport': 'http',
      'tailwatch.heartbeat.sequence': sequence,
      'tailwatch.heartbeat.interval_ms': intervalMs,
      ...extra,
    }),
    events: [
      ...events('tailwatch.running', running),
      ...events('tailwatch.circuit', circuits),
      ...events('tailwatch.job', jobs),
    ],
  };
}

const under = (prefix, values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [`tailwatch.${prefix}.${key}`, value]));

/** Makes the spans of one job, each at some age. */
export function job(createdAt, { declared, name = 'song' } = {}) {
  const own = id(16);
  const about = (event, age, facts) =>
    under('job', {
      id: own,
      name,
      event,
      state: 'pending',
      ...(declared ? { declared } : { age_ms: age, limit_ms: 600_000 }),
      ...facts,
    });
  return {
    id: own,
    step: (event, age, facts, progress = {}) => ({
      ...span({ end: createdAt + age, ms: 0, kind: 1 }),
      attributes: attributes({
        'tailwatch.role': 'job',
        ...about(event, age, facts),
        ...under('progress', progress),
      }),
    }),
    call: (event, age, ms, facts, outcome = 'ok') =>
      span({
        end: createdAt + age,
        ms,
        tool: `${event}_${name}`,
        outcome,
        with: { 'tailwatch.tool.wait': event === 'wait', ...about(event, age, facts) },
      }),
    listed: (progress) => ({ 'tailwatch.job.id': own, ...under('progress', progress) }),
  };
}

export const group = (spans, name = 'docs', resource = {}) => ({
  resource: { attributes: attributes({ 'service.name': name, 'service.instance.id': 'one', ...resource }) },
  scopeSpans: [{ spans }],
});

export const request = (...args) => ({ resourceSpans: [group(...args)] });

export function nearestRank(values, percent) {
  return values.toSorted((a, b) => a - b)[Math.ceil((percent * values.length) / 100) - 1];
}

/** Park–Miller, so that a failure can be repeated. */
export function seeded(seed) {
  let state = seed;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}
