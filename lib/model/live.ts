/** What the pages and the API agree on for keeping a page current. */
import { SECOND } from './time';

export const CHANGES_PATH = '/api/v1/changes';
/** The header in which an answer gives its version. */
export const VERSION_HEADER = 'tailwatch-version';
/** A request for changes that has none to report ends after this long, which tells the page that it is still live. */
export const HOLD_MS = 3 * SECOND;
/** An answer has not changed if these keys are all that differs, and they only tell the time. */
export const CLOCK_KEYS = ['now', 'asOf'] as const;
