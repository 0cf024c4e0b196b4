import { describe, expect, it } from '@jest/globals';
import { Global, Inject, Injectable, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Transport } from '@nestjs/microservices';
import { NacosRegistration } from '../../lib/index.js';
import { startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { createStock } from './helpers.js';

describe('the order of teardown', () => {
  it('has the drain before the hooks of root, imported and global modules, whatever they inject', async () => {
    const phases: Record<string, string> = {};
    const poolOf = (name: string) => {
      @Injectable()
      class Pool {
        constructor(@Inject(NacosRegistration) private readonly registration: NacosRegistration) {}

        onModuleDestroy() {
          phases[name] = this.registration.state.phase;
        }
      }
      return Pool;
    };
    @Global()
    @Module({ providers: [poolOf('global')] })
    class GlobalModule {}
    @Module({ providers: [poolOf('imported')] })
    class ImportedModule {}

    const { serverAddr } = await startNacos();
    const stock = await createStock(
      { serverAddr, naming: { register: true } },
      { imports: [GlobalModule, ImportedModule], providers: [poolOf('root')] },
    );
    await stock.listen();
    await stock.reaches('registered');
    await stock.app.close();

    expect(phases).toEqual({ root: 'drained', imported: 'drained', global: 'drained' });
    expect(stock.log.text).not.toContain('before its drain');
  });

  it('says at the start if Nest does not keep that order', async () => {
    const { serverAddr } = await startNacos();
    const stock = await createStock({ serverAddr, naming: { register: true } });
    for (const module of stock.app.get(ModulesContainer).values()) if (module.distance < 0) module.distance = 100;
    await stock.listen();

    expect(stock.log.text).toContain('would tear the app down before its drain');
  });
});

describe('the checks of Nest at the start', () => {
  async function logAfterStart(change: (modules: ModulesContainer) => void, strategy?: object) {
    const { serverAddr } = await startNacos();
    const stock = await createStock({ serverAddr, naming: { register: { auto: false } } });
    change(stock.app.get(ModulesContainer));
    stock.app.connectMicroservice(strategy ? { strategy } : { transport: Transport.TCP });
    await stock.listen();
    return stock.log.text;
  }

  it('are silent on this release', async () => {
    expect(await logAfterStart(() => undefined)).not.toContain('nacos-nest');
  });

  it('tell if it hides the failure of a provider', async () => {
    const log = await logAfterStart((modules) => {
      for (const { providers, controllers } of modules.values()) {
        for (const wrapper of [...providers.values(), ...controllers.values()]) wrapper.settlementSignal = undefined;
      }
    });
    expect(log).toContain('does not show when a provider fails to build');
  });

  it('tell if it hides the instances of a provider', async () => {
    const { app } = await createStock({ enabled: false });
    const [{ providers }] = app.get(ModulesContainer).values();
    const prototype = Object.getPrototypeOf([...providers.values()][0]);
    const method = Object.getOwnPropertyDescriptor(prototype, 'getStaticTransientInstances')!;
    cleanup(() => Object.defineProperty(prototype, 'getStaticTransientInstances', method));
    delete prototype.getStaticTransientInstances;

    await expect(createStock({ enabled: false })).rejects.toThrow('has no getStaticTransientInstances()');
  });

  it('tell if it hides the handlers of a microservice', async () => {
    const log = await logAfterStart(() => undefined, { listen() {}, close() {} });
    expect(log).toContain('The server of a microservice has no getHandlers()');
  });

  it('tell if it does not list microservices', async () => {
    const { serverAddr } = await startNacos();
    const getRpcTargetRegistry = Reflect.get(ModulesContainer.prototype, 'getRpcTargetRegistry');
    cleanup(() => Object.assign(ModulesContainer.prototype, { getRpcTargetRegistry }));
    Object.assign(ModulesContainer.prototype, { getRpcTargetRegistry: undefined });
    const { log } = await createStock({ serverAddr, naming: { register: true } });
    expect(log.text).toContain('does not list a microservice');
  });
});
