import { existsSync } from 'node:fs';
import path from 'node:path';

/** The browser's path, or nothing if only Playwright's own could be there. */
export function findChromium() {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const places = names.flatMap((name) =>
    process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, name)),
  );
  return process.env.CHROMIUM_PATH || places.find((place) => existsSync(place));
}
