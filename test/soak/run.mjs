// The soak runs outside Jest, whose own memory would hide a leak.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import compile from '../support/global-setup.mjs';
import removeBuild from '../support/global-teardown.mjs';

const script = process.argv[2] === 'elections' ? process.argv.splice(2, 1)[0] : 'soak';

await compile();
try {
  await import(pathToFileURL(join(process.env.TEST_BUILD_DIR, `test/soak/${script}.js`)).href);
} finally {
  await removeBuild();
}
