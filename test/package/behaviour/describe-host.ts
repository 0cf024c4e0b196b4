import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { types } from 'node:util';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ConfigManager, NacosModule } from '../../../lib/index.js';

const { resolve } = createRequire(new URL('../../../lib/index.js', import.meta.url));

/** The version of the package `name`, given a text that has the path of one of its files. */
function readVersion(name: string, text: string) {
  const [folder] = new RegExp(`/[^:( ]*node_modules/${name}/`).exec(text)!;
  return JSON.parse(readFileSync(`${folder}package.json`, 'utf8')).version;
}

/** Starts an app, and tells which packages this process really has. */
export async function describeHost(names: string[]) {
  @Module({
    imports: [NacosModule.forRoot({ enabled: false })],
    providers: [{ provide: 'stack', useFactory: () => new Error().stack }],
  })
  class AppModule {}

  const app = await NestFactory.createApplicationContext(AppModule, { logger: false, abortOnError: false });
  const versions = Object.fromEntries(names.map((name) => [name, readVersion(name, resolve(name))]));
  versions['@nestjs/core'] = readVersion('@nestjs/core', app.get('stack'));
  const isInstrumented = types.isProxy(app.get(ConfigManager));
  await app.close();
  return { versions, isInstrumented };
}
