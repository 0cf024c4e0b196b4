import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { forEachOf } from './concurrently.mjs';

const NAMESPACE = 'nacos-nest-bench';

/** Puts documents and instances on the server, the same way for every client, under names that no other run has. */
export class Publisher {
  #prefix = `bench-${randomBytes(3).toString('hex')}`;
  #published = new Set();
  #usesNamespace = false;
  #services = new Map();
  #removing = false;

  static async open(entry, connection) {
    const { NacosClient } = await import(pathToFileURL(entry));
    const options = { ...connection, namespace: 'public', cacheDir: false, requestTimeoutMs: 30_000 };
    return new Publisher(await NacosClient.start({ ...options, logger: false }));
  }

  constructor(client) {
    Object.assign(this, { client, config: client.config, naming: client.naming });
  }

  /** Nacos confirms a write a little before it can be read. */
  async publish(name, content) {
    const dataId = await this.write(name, content);
    for (let tries = 0; tries < 600; tries++) {
      if ((await this.config.getConfig(dataId)) === content) return dataId;
      await sleep(100);
    }
    throw new Error(`The server does not give ${dataId} back.`);
  }

  async write(name, content) {
    if (this.#removing) throw new Error('The run has ended.');
    const dataId = `${this.#prefix}-${name}`;
    this.#published.add(dataId);
    // Not `publishConfig`, which also checks the text and may read first. That would count in each client's delay.
    const key = { dataId, group: 'DEFAULT_GROUP', namespace: 'public' };
    await this.client.parts.transport.config.publish(key, { content });
    return dataId;
  }

  /** An empty one, for a process that writes documents itself. They are removed with ours. */
  async namespace() {
    await this.client.admin.createNamespace(NAMESPACE);
    this.#usesNamespace = true;
    await this.#emptyNamespace();
    return NAMESPACE;
  }

  async #emptyNamespace() {
    const documents = await this.client.admin.listDocuments({ namespace: NAMESPACE });
    await forEachOf(documents, ({ dataId, group }) =>
      this.config.removeConfig(dataId, { namespace: NAMESPACE, group }),
    );
  }

  /** Documents of 200 bytes, each different. The names are `${prefix}0` and so on. */
  async manyDocuments(count) {
    const prefix = `${this.#prefix}-many-`;
    const missing = Array.from({ length: count }, (_, n) => n).filter((n) => !this.#published.has(prefix + n));
    const documents = missing.map((n) => [`many-${n}`, `n=${n}\npadding=`.padEnd(200, 'x')]);
    await forEachOf(documents.slice(0, -1), (document) => this.write(...document));
    if (documents.length > 0) await this.publish(...documents.at(-1));
    return { prefix, count };
  }

  /** A service of loopback addresses that nobody dials. They are ephemeral, so they go when we close. */
  async service(count) {
    const instances = Array.from({ length: count }, (_, n) => ({ ip: '127.0.0.1', port: 1 + n, weight: 1 + (n % 3) }));
    if (!this.#services.has(count)) this.#services.set(count, await this.register(`of-${count}`, instances));
    return this.#services.get(count);
  }

  async register(name, instances) {
    const service = `${this.#prefix}-${name}`;
    await Promise.all(instances.map((instance) => this.naming.registerInstance(service, instance)));
    await new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`The server does not list all of ${service}.`)), 60_000);
      const watching = this.naming.watch(service).subscribe((listed) => {
        if (listed.length < instances.length) return;
        clearTimeout(timer);
        queueMicrotask(() => resolve(watching.unsubscribe()));
      });
    });
    return service;
  }

  async removeDocuments() {
    this.#removing = true;
    console.log(`Removing ${this.#published.size} documents named ${this.#prefix}-*.`);
    await forEachOf([...this.#published], (dataId) => this.config.removeConfig(dataId));
    if (this.#usesNamespace) await this.#emptyNamespace();
  }

  close() {
    return this.client.close();
  }
}
