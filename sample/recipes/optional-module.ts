import { type DynamicModule, Module, type Type } from '@nestjs/common';
import { NacosModule } from 'nacos-nest';
import { NacosClient } from 'nacos-nest/client';

@Module({})
class Skipped {}

const options = { appName: 'orders' };

/** Nest wants the list of modules before it builds any provider, so a client of its own reads the key. */
export async function importIfSet(key: string, module: Type): Promise<DynamicModule> {
  const nacos = await NacosClient.start(options);
  try {
    return { module: nacos.config.getString(key) ? module : Skipped };
  } finally {
    await nacos.close();
  }
}

@Module({})
export class SearchModule {}

@Module({ imports: [NacosModule.forRoot(options), importIfSet('search.url', SearchModule)] })
export class AppModule {}
