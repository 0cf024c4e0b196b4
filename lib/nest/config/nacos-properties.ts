import { Inject } from '@nestjs/common';
import { quote } from '../../common/log.js';
import { ConfigManager } from '../../config/config.manager.js';
import type { BoundValue } from '../../config/layers/live-values.js';
import type { StartReads } from '../../config/layers/start-reads.js';
import type { ConfigSchema, SchemaOutput } from '../../config/schemas/config-schema.js';
import { joinKey } from '../../config/values/key-path.js';
import { addMember } from '../members.js';
import { getNacosToken, type ModuleChoice } from '../nacos-token.js';

const BINDING = Symbol('binding');
const READ = Symbol('read a field');

interface Bound {
  readonly [BINDING]: BoundValue;
  readonly [READ]: (name: string | symbol) => unknown;
}

/** It ends the chain of prototypes during the start, so that the read of an absent field is recorded too. */
const ABSENT_FIELDS: ProxyHandler<object> = {
  get: (base, name, self) => (name in base || name === READ ? Reflect.get(base, name, self) : self[READ]?.(name)),
};

/**
 * A base class for a provider whose properties are the current values below a prefix, checked and typed by a schema.
 *
 * ```ts
 * class DbConfig extends NacosProperties('db', dbSchema) {}
 * ```
 */
export function NacosProperties<S extends ConfigSchema<object>>(
  prefix: string,
  schema: S,
  { module }: ModuleChoice = {},
): new (config: ConfigManager) => Readonly<SchemaOutput<S>> {
  const spec = { key: prefix, schema, owner: `NacosProperties(${quote(prefix)})` };

  class Properties {
    constructor(manager: ConfigManager) {
      const live = ConfigManager.liveValuesOf(manager);
      // Under a mock of `ConfigManager` it is a plain object, which a test can fill.
      if (!live) return;
      const binding = live.bind(spec);
      const read = fieldReader(binding, prefix, live.startReads);
      Object.defineProperties(this, { [BINDING]: { value: binding }, [READ]: { value: read } });
      const update = memberUpdater(this, binding, read, Properties.prototype);
      update();
      // The binding holds only the first instance, which is the singleton. It would hold one for each request forever.
      if (binding.listeners.length > 0) return updatedOnUse(this, update);
      binding.listeners.push(update);
      if (!live.startReads.isRecording) return;
      Reflect.setPrototypeOf(Properties.prototype, new Proxy({}, ABSENT_FIELDS));
      live.startReads.stopListeners.push(() => Reflect.setPrototypeOf(Properties.prototype, Object.prototype));
    }
  }

  Inject(getNacosToken(ConfigManager, module))(Properties, undefined, 0);
  addMember(Properties, { module, binding: spec });
  return Properties as never;
}

/** A provider may keep a field that it reads while it is being built. A method of the schema's class may read any field. */
function fieldReader(binding: BoundValue, prefix: string, startReads: StartReads): Bound[typeof READ] {
  const peek = (name: string | symbol): unknown => (binding.value as Record<PropertyKey, unknown>)[name];
  const record = (name: string): void => {
    const readAgain = (): unknown => peek(name);
    startReads.record(binding, { key: joinKey(prefix, name, false), prefix, value: readAgain(), readAgain });
  };
  return (name) => {
    const value = peek(name);
    if (!startReads.isRecording || typeof name !== 'string') return value;
    (typeof value === 'function' ? Object.keys(binding.value as object) : [name]).forEach(record);
    return value;
  };
}

/** Gives a function that makes the members of `instance` those of the value. Optional keys and a record's come and go. */
function memberUpdater(instance: object, binding: BoundValue, read: Bound[typeof READ], prototype: object): () => void {
  let value: unknown;
  let names: string[] = [];
  return () => {
    if (value === binding.value) return;
    value = binding.value;
    for (const name of names) Reflect.deleteProperty(instance, name);
    names = Object.keys(value as object);
    for (const name of names) {
      Object.defineProperty(instance, name, { get: () => read(name), enumerable: true, configurable: true });
    }
    forwardMethods(value as object, prototype);
  };
}

/** A schema can give an instance of a class. Its methods and getters go on our prototype, where a subclass can override them. */
function forwardMethods(value: object, prototype: object): void {
  const source = Reflect.getPrototypeOf(value);
  // The last prototype of a chain is that of all objects.
  if (!source || !Reflect.getPrototypeOf(source)) return;
  for (const name of Reflect.ownKeys(source)) {
    if (Object.hasOwn(prototype, name)) continue;
    Object.defineProperty(prototype, name, {
      configurable: true,
      get(this: Partial<Bound>): unknown {
        // Nest's explorers read the members of prototypes too.
        const member = this[READ]?.(name);
        if (typeof member !== 'function') return member;
        // Not `bind`: a method that the app keeps as a callback follows the edits too.
        return (...args: unknown[]): unknown => Reflect.apply(member, this[BINDING]!.value, args);
      },
    });
  }
  forwardMethods(source, prototype);
}

function updatedOnUse<T extends object>(instance: T, update: () => void): T {
  const updated = (): T => {
    update();
    return instance;
  };
  return new Proxy(instance, {
    get: (_, name, receiver) => Reflect.get(updated(), name, receiver),
    has: (_, name) => Reflect.has(updated(), name),
    ownKeys: () => Reflect.ownKeys(updated()),
    getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(updated(), name),
  });
}
