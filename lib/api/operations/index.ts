import { changesOperation } from '../live/serve-changes';
import type { Operation } from '../operation';
import { routerOf } from '../router';
import { controlOperation } from '../serve-control';
import { ADVICE_OPERATIONS } from './advice';
import { ALERT_OPERATIONS } from './alerts';
import { CALL_OPERATIONS } from './calls';
import { CHANNEL_OPERATIONS } from './channels';
import { FLEET_OPERATIONS } from './fleet';
import { health } from './health';
import { JOB_OPERATIONS } from './jobs';
import { OBJECTIVE_OPERATIONS } from './objectives';
import { OVERRIDE_OPERATIONS } from './overrides';
import { PEOPLE_OPERATIONS } from './people';
import { PROBE_OPERATIONS } from './probes';
import { RULE_OPERATIONS } from './rules';
import { SERVER_OPERATIONS } from './servers';
import { TOKEN_OPERATIONS } from './tokens';

const WATCHABLE: readonly Operation[] = [
  health,
  ...FLEET_OPERATIONS,
  ...SERVER_OPERATIONS,
  ...PROBE_OPERATIONS,
  ...ADVICE_OPERATIONS,
  ...OVERRIDE_OPERATIONS,
  ...CALL_OPERATIONS,
  ...JOB_OPERATIONS,
  ...ALERT_OPERATIONS,
  ...OBJECTIVE_OPERATIONS,
  ...RULE_OPERATIONS,
  ...CHANNEL_OPERATIONS,
  ...TOKEN_OPERATIONS,
  ...PEOPLE_OPERATIONS,
];

/** Every operation of the JSON API, in the order of the OpenAPI document. */
export const OPERATIONS: readonly Operation[] = [
  ...WATCHABLE,
  controlOperation,
  changesOperation(routerOf(WATCHABLE)),
];
