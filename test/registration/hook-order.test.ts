import { describe, expect, it } from '@jest/globals';
import { Global, Inject, Injectable, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { NacosRegistration } from '../../lib/index.js';
import { startNacos } from '../support/app.js';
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
