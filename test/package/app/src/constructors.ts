// Only compiled, against the installed package's types.
import type { INestApplicationContext } from '@nestjs/common';
import { ConfigManager, getNacosToken, NacosClient, NamingService } from 'nacos-nest';

export function constructorsAreClosed() {
  // @ts-expect-error A client comes from NacosClient.start().
  void new NacosClient();
  // @ts-expect-error It takes no options either.
  void new NacosClient({ serverAddr: '127.0.0.1' });
  // @ts-expect-error A provider is injected.
  void new ConfigManager();
  // @ts-expect-error A provider is injected.
  void new NamingService();
}

export function classesAreTokens(app: INestApplicationContext) {
  // @ts-expect-error The result has the class's type, not `any`.
  void app.get(NacosClient).noSuchMember;
  return getNacosToken(NacosClient, 'other');
}
