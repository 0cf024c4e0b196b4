// Only compiled, against the installed package's types.
import type { INestApplicationContext } from '@nestjs/common';
import { ConfigManager, getNacosToken, NacosClient, NamingService } from 'nacos-nest';

export const constructorsAreClosed = () => [
  // @ts-expect-error A client comes from NacosClient.start().
  new NacosClient(),
  // @ts-expect-error It takes no options either.
  new NacosClient({ serverAddr: '127.0.0.1' }),
  // @ts-expect-error A provider is injected.
  new ConfigManager(),
  // @ts-expect-error A provider is injected.
  new NamingService(),
];

export const classesAreTokens = (app: INestApplicationContext) => [
  // @ts-expect-error The result has the class's type, not `any`.
  app.get(NacosClient).noSuchMember,
  getNacosToken(NacosClient, 'other'),
];
