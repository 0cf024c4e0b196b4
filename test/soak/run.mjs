// The soak runs outside Jest, whose own memory would hide a leak.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import compile from '../support/global-setup.mjs';
import removeBuild from '../support/global-teardown.mjs';

await compile();
try {
  await import(pathToFileURL(join(process.env.TEST_BUILD_DIR, 'test/soak/soak.js')).href);
} finally {
  await removeBuild();
}
