import { readFileSync } from 'node:fs';
import { isNode, LineCounter, parseDocument, visit } from 'yaml';
import { z } from 'zod';
import { field, InputError, parse } from '../../model/input';
import { CHANNEL_TYPES } from '../channels';
import { address } from '../message/address';
import { parseEntries } from '../servers/entry';
import { type Channel, parseChannel } from './channel';
import { parseRule } from './rule';
import type { AlertConfig } from './setup';

type Env = Record<string, string | undefined>;

const NEEDS_QUOTES = 'a value that begins with * needs quotes';
const entries = field(z.array(z.unknown()).max(1_000).default([]));
const outline = z.strictObject({
  rules: entries,
  channels: entries,
  servers: entries,
  heartbeatUrl: field(address.optional()),
});

function readConfig(input: unknown): AlertConfig {
  const { rules, channels, servers, heartbeatUrl } = parse(outline, input ?? {});
  const ids = new Set<string>();
  return {
    rules: rules.map((rule, at) => parseRule(rule, ['rules', at])),
    channels: channels.map((given, at): Channel => {
      const channel = parseChannel(given, ['channels', at]);
      // The id comes from the name, so that waiting messages still find their channel after a restart.
      const id = `file:${channel.name.toLowerCase()}`;
      if (ids.size === ids.add(id).size)
        throw new InputError(['channels', at, 'name'], 'is also that of another channel');
      return { ...channel, id, source: 'file' };
    }),
    servers: parseEntries(servers),
    heartbeatUrl,
  };
}

/** Reads YAML or JSON. An error gives the line but never quotes it, since it may hold a secret. */
export function parseConfigText(source: string, name: string, env: Env): AlertConfig {
  const lineCounter = new LineCounter();
  // The parser does not take a lone CR for a line end, and would read such a file as one comment.
  const document = parseDocument(source.replace(/\r\n?/g, '\n'), {
    lineCounter,
    prettyErrors: false,
    merge: true,
  });
  const fail = (offset: number | undefined, problem: string): never => {
    throw new Error(`${name}, line ${lineCounter.linePos(offset ?? 0).line}: ${problem}`);
  };
  const [fault] = document.errors;
  if (fault?.code === 'BAD_ALIAS') fail(fault.pos[0], NEEDS_QUOTES);
  if (fault) fail(fault.pos[0], `this is not valid YAML (${fault.code.toLowerCase().replaceAll('_', ' ')})`);
  visit(document, {
    Alias(_key, node) {
      if (!node.resolve(document)) fail(node.range?.[0], NEEDS_QUOTES);
    },
    Scalar(key, node) {
      if (key === 'key' || typeof node.value !== 'string') return;
      node.value = node.value.replace(
        /\$\{(\w+)\}/g,
        (_, variable: string) =>
          env[variable]?.trim() || fail(node.range?.[0], `the variable ${variable} is not set`),
      );
    },
  });
  try {
    return readConfig(document.toJS());
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const nodes = error.path.map((_, at) => document.getIn(error.path.slice(0, at + 1), true));
    return fail(nodes.findLast(isNode)?.range?.[0], error.message);
  }
}

function readFile(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (cause) {
    throw new Error('cannot read the configuration file', { cause });
  }
}

export const loadAlertConfig = (file: string | undefined, env: Env): AlertConfig =>
  withEnvironment(file === undefined ? readConfig({}) : parseConfigText(readFile(file), file, env), env);

/** Adds the channel and the heartbeat that variables set. */
export function withEnvironment(config: AlertConfig, env: Env): AlertConfig {
  const read = (name: string, schema: z.ZodType<string>): string | undefined =>
    parse(field(schema.optional()), env[name], [name]);
  for (const { name: type, settings, environment } of CHANNEL_TYPES) {
    if (!environment) continue;
    const given = Object.fromEntries(
      Object.entries(environment.variables).map(([key, variable]) => [
        key,
        read(variable, settings[key]!.schema),
      ]),
    );
    if (Object.entries(settings).some(([key, { required }]) => required && !given[key])) continue;
    const channel = parseChannel({ name: `default ${type}`, type, ...given });
    config.channels.push({ ...channel, id: environment.id, source: 'environment' });
  }
  return { ...config, heartbeatUrl: read('TAILWATCH_HEARTBEAT_URL', address) ?? config.heartbeatUrl };
}
