import {
  Inject,
  Logger,
  Module,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { NacosHostModule, NestHost } from './nest-host.js';

/**
 * Starts last and is torn down first, so the drain comes before every `onModuleDestroy` of the app. Nest has no documented
 * hook that is so early. It orders modules by `distance`, but puts first whatever a global module injects. So this module
 * must export nothing.
 */
@Module({ imports: [NacosHostModule] })
class NacosDrainModule implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    @Inject(NestHost) private readonly host: NestHost,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    for (const module of modules.values()) if (module.metatype === NacosDrainModule) module.distance = -1;
  }

  onModuleInit(): void {
    if (this.host.hasBegunInit) return;
    new Logger('Nacos').error(
      'This release of Nest would tear the app down before its drain, so a deploy can lose calls. Upgrade nacos-nest. ' +
        'Until then, await app.get(NacosRegistration).drain() before app.close().',
    );
  }

  onApplicationBootstrap(): void {
    this.host.start();
    // Newer releases call this before any hook, and `return503OnClosing` refuses requests from then on.
    const adapter = this.adapterHost.httpAdapter as { beforeClose?(): unknown } | undefined;
    const beforeClose = adapter?.beforeClose?.bind(adapter);
    if (beforeClose) adapter!.beforeClose = () => this.host.shutDown().then(beforeClose);
  }

  onModuleDestroy(): Promise<void> {
    return this.host.shutDown();
  }
}

/** Checks the order. Nest starts an imported module first, so this one starts earlier only if `distance` was obeyed. */
@Module({ imports: [NacosHostModule, NacosDrainModule] })
export class NacosHookOrderModule implements OnModuleInit {
  constructor(@Inject(NestHost) private readonly host: NestHost) {}

  onModuleInit(): void {
    this.host.hasBegunInit = true;
  }
}
