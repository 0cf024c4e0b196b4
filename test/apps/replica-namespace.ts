import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ConfigManager, NacosModule } from '../../lib/index.js';

@Module({ imports: [NacosModule.forRoot({ config: { imports: ['app.json'] } })] })
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
app
  .get(ConfigManager)
  .watch('value')
  .subscribe((value) => {
    const ports = process.getActiveResourcesInfo().filter((kind) => /TCPServer|UDP/.test(kind));
    console.log(`${String(value)}, with ${ports.length} ports open`);
  });
