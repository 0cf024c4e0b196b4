// The floor of the command: it publishes each file of a folder, or gets its document, with no check at all.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { forEachOf } from '../support/concurrently.mjs';

const [entry, verb, folder] = process.argv.slice(2);
const { NacosClient } = await import(new URL('client/index.js', pathToFileURL(entry)));
const client = await NacosClient.start({ cacheDir: false, requestTimeoutMs: 30_000, logger: false });
const group = 'FLOOR';

const VERBS = {
  publish: (name) =>
    client.config.publishConfig(name, readFileSync(join(folder, name), 'utf8'), {
      group,
      type: 'yaml',
      description: 'A floor',
    }),
  async get(name) {
    if (!(await client.config.getConfig(name, { group }))) throw new Error(`${name} is missing.`);
  },
};

await forEachOf(
  readdirSync(folder).filter((name) => name.endsWith('.yaml')),
  VERBS[verb],
);
await client.close();
