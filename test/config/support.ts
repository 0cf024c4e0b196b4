import type { ModuleMetadata } from '@nestjs/common';
import { type Format, parseDocument } from '../../lib/config/formats/parse-document.js';
import type { ConfigNode } from '../../lib/config/values/config-node.js';
import type { NacosError, NacosModuleOptions } from '../../lib/index.js';
import { partsOf, startApp, startNacos } from '../support/app.js';
import { eventually } from '../support/wait.js';

type Documents = Record<string, string>;

export async function nacosWith(documents: Documents, options?: Parameters<typeof startNacos>[0]) {
  const nacos = await startNacos(options);
  for (const [dataId, content] of Object.entries(documents)) await nacos.publish(dataId, content);
  return nacos;
}

/** The app `orders`, with the parts of it that only tests look at. */
export async function startOrders(options: NacosModuleOptions, more?: Parameters<typeof startApp>[1]) {
  const started = await startApp({ appName: 'orders', ...options }, more);
  const store = partsOf(started.app).documents;
  const { cache } = partsOf(started.app);
  const statusOf = (dataId: string) => store.statuses().find((document) => document.dataId === dataId)!;
  return { ...started, store, cache, statusOf };
}

/** A server with these documents, and the app `orders` on it. */
export async function boot(documents: Documents, options: NacosModuleOptions = {}, more?: ModuleMetadata) {
  const nacos = await nacosWith(documents);
  const started = await startOrders({ serverAddr: nacos.serverAddr, cacheDir: false, ...options }, more);
  /** Publishes, or removes, and waits until the app has taken or rejected that. */
  const edit = async (content: string | undefined, dataId = 'orders.yaml') => {
    const state = () => JSON.stringify([started.statusOf(dataId).md5, started.statusOf(dataId).rejection?.md5]);
    const before = state();
    await (content === undefined ? nacos.remove(dataId) : nacos.publish(dataId, content));
    await eventually(() => state() !== before);
  };
  return { ...started, nacos, edit };
}

export async function failureOf(work: Promise<unknown> | (() => unknown)) {
  try {
    await (typeof work === 'function' ? work() : work);
  } catch (error) {
    return error as NacosError;
  }
  throw new Error('It did not fail.');
}

export function textsOf(tree: ConfigNode) {
  const entries: [string, string][] = [];
  tree.forEachScalar(({ text }, key) => entries.push([key, text]));
  return Object.fromEntries(entries);
}

export async function parse(format: Format, content: string, profiles: string[] = []) {
  return textsOf(await parseDocument('The document', content, format, profiles));
}
