// It lies here, and not with the other tests of the double, because this folder also runs on the lowest Nest.
import { expect, test } from '@jest/globals';
import { LazyModuleLoader } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { ConfigManager, getNacosToken, NacosModule } from '../../lib/index.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { closeAfterTest, moduleOf } from '../support/app.js';
import { scriptedHttp } from '../support/scripted-nacos.js';

test.each([
  ['the only one', false],
  ['beside one that the app has from the start', true],
])('override fakes a NacosModule that is loaded lazily, as %s', async (_, hasOneAtStart) => {
  const real = await scriptedHttp({ '': () => 'reached' });
  const nacosModule = (name?: string) => NacosModule.forRoot({ ...real.options, name, appName: 'orders' });
  const builder = Test.createTestingModule({ imports: hasOneAtStart ? [nacosModule()] : [] });
  const app = closeAfterTest(await NacosTestingModule.override(builder, { config: { n: 1 } }).compile());
  await app.init();
  const load = async (name?: string) => {
    const loaded = await app.get(LazyModuleLoader).load(() => moduleOf({ imports: [nacosModule(name)] }));
    return loaded.get<ConfigManager>(getNacosToken(ConfigManager, name), { strict: false });
  };
  const unnamed = hasOneAtStart ? app.get(ConfigManager) : await load();
  expect(() => NacosTestingModule.fakeOf(app, 'late')).toThrow('no NacosModule named "late"');
  const late = await load('late');
  expect([unnamed.get('n'), late.get('n')]).toEqual([1, undefined]);

  await NacosTestingModule.fakeOf(app).setConfig({ n: 2 });
  await NacosTestingModule.fakeOf(app, 'late').setConfig({ n: 3 });
  expect([unnamed.get('n'), late.get('n')]).toEqual([2, 3]);
  expect(real.received('')).toEqual([]);
});
