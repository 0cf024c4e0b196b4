import type { OnApplicationBootstrap, OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { NacosClient } from '../client/nacos-client.js';
import { PeriodicTask } from '../common/periodic-task.js';
import { StartWatcher } from './start-watcher.js';

const START_CHECK_MS = 250;

/** Closes a client with its app, and also when the app fails to start. */
export class ClientLifecycle implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  private readonly watcher: StartWatcher;
  private readonly stopWatching: () => void;

  constructor(
    readonly client: NacosClient,
    modules: ModulesContainer,
  ) {
    const { clock, problems, lifetime } = client.parts.context;
    this.watcher = new StartWatcher(modules, () => void client.close());
    const check = new PeriodicTask(problems, 'Watching the start', () => this.watcher.poll());
    const stopTimer = clock.every(START_CHECK_MS, () => void check.tick());
    this.stopWatching = () => {
      stopTimer();
      check.close();
    };
    lifetime.own({ close: this.stopWatching });
  }

  /** From here on the host has an app to close, whatever fails. */
  onModuleInit(): void {
    this.stopWatching();
    this.watcher.check(this.client.parts.context.log);
  }

  onApplicationBootstrap(): void {
    this.client.parts.metrics.followProvider();
  }

  /** The last hook, so that config and discovery still work in the host's own teardown. */
  onApplicationShutdown(): Promise<void> {
    return this.client.close();
  }
}
