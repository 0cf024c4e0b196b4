// Reads one document of each format. It has no top-level await, so that it can be bundled as CommonJS.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ConfigManager, NacosModule, NacosValue } from '../../lib/index.js';

class Reader {
  @NacosValue('yaml', { type: String }) readonly yaml!: string;
}

@Module({
  imports: [NacosModule.forRoot({ config: { imports: ['a.yaml', 'a.properties', 'a.json', 'a.xml'] } })],
  providers: [Reader],
})
class AppModule {}

void NestFactory.createApplicationContext(AppModule, { logger: ['error'] }).then((app) => {
  console.log(JSON.stringify([app.get(ConfigManager).get(''), app.get(Reader).yaml]));
  return app.close();
});
