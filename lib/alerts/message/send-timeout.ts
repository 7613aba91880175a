import { SECOND } from '../../model/time';

/** It stands apart from `send`, so that the pages that read the outbox do not bundle the proxy agents. */
export const SEND_TIMEOUT_MS = 10 * SECOND;
