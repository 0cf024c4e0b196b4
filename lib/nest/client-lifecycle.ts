import type { OnApplicationBootstrap, OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { NacosClient } from '../client/nacos-client.js';
import { StartWatcher } from './start-watcher.js';

/** Closes a client with its app, and also when the app fails to start. */
export class ClientLifecycle implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  private readonly watcher: StartWatcher;

  constructor(
    readonly client: NacosClient,
    modules: ModulesContainer,
  ) {
    const { context } = client.parts;
    this.watcher = context.lifetime.own(new StartWatcher(modules, context, () => void client.close()));
  }

  /** From here on the host has an app to close, whatever fails. */
  onModuleInit(): void {
    this.watcher.close();
    this.watcher.checkSupport();
  }

  onApplicationBootstrap(): void {
    this.client.metrics.followProvider();
  }

  /** The last hook, so that config and discovery still work in the host's own teardown. */
  onApplicationShutdown(): Promise<void> {
    return this.client.close();
  }
}
