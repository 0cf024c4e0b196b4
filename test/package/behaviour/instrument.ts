// Gives every Nest app of this process, and of its children, an instrument that wraps each provider in a Proxy.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';

/** Through a Proxy, neither a collection, such as Nest's list of modules, nor a test's class with private fields works. */
function canBeWrapped(value: any) {
  if (Object(value) !== value || value instanceof Map || value instanceof Set) return false;
  return !value.constructor?.hasPrivateFields;
}

const instrument = { instanceDecorator: (value: object) => (canBeWrapped(value) ? new Proxy(value, {}) : value) };

function addInstrument(factory: object, method: string) {
  const create = factory[method];
  factory[method] = (module: unknown, ...rest: object[]) => {
    const adapter = rest[0] && 'getHttpServer' in rest[0] ? rest.splice(0, 1) : [];
    return create.call(factory, module, ...adapter, { instrument, ...rest[0] });
  };
}

for (const method of ['create', 'createMicroservice', 'createApplicationContext']) addInstrument(NestFactory, method);
addInstrument(Test, 'createTestingModule');

const compiled = pathToFileURL(join(process.env.TEST_BUILD_DIR!, 'test/package/behaviour/instrument.js'));
process.env.NODE_OPTIONS = `--import=${compiled.href}`;
