// Gives every Nest app of this process, and of its children, an instrument that wraps each provider in a Proxy.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';

/** The methods of a built-in collection, such as Nest's own list of modules, refuse a Proxy as `this`. */
const canBeWrapped = (value: unknown) => Object(value) === value && !(value instanceof Map || value instanceof Set);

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
