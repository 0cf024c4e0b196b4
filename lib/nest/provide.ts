import type { FactoryProvider } from '@nestjs/common';
import { getNacosToken } from './nacos-token.js';
import { ModuleContext } from './module-context.js';

type Class<T = unknown> = abstract new (...args: never[]) => T;
type Instances<Classes extends readonly Class[]> = { [K in keyof Classes]: InstanceType<Classes[K]> };

/** A provider of the module `name`, built from others of that module. If it fails, all that was opened is closed. */
export function provide<T, const Needs extends readonly Class[]>(
  name: string | undefined,
  type: Class<T>,
  needs: Needs,
  build: (context: ModuleContext, ...needed: Instances<Needs>) => T | Promise<T>,
): FactoryProvider<T> {
  return {
    provide: getNacosToken(type, name),
    inject: [ModuleContext, ...needs].map((needed) => getNacosToken(needed, name)),
    useFactory: (context: ModuleContext, ...needed: unknown[]) =>
      context.lifetime.guard(() => build(context, ...(needed as unknown as Instances<Needs>))),
  };
}
