import type { Provider } from '@nestjs/common';
import type { NacosModuleOptions } from '../../lib/index.js';
import type { App } from './app.js';
import type { Step } from './steps.js';

export type Action = (app: App, step: Step) => unknown;

/** One feature in the soak's model: what apps do with it, and what must be true of it. */
export interface Feature {
  readonly name: string;
  /** An action is not awaited, and must not fail except in the ways that it expects. */
  readonly actions: Record<string, Action>;
  /** Its actions go only to the apps that use gRPC. */
  readonly needsGrpc?: boolean;
  /** What the app with this index needs for the feature. */
  setUp?(index: number): Promise<AppSetup> | AppSetup;
  start?(apps: readonly App[]): unknown;
  /** All in which the app differs from the server as it is now. */
  differencesOf?(app: App): Iterable<string>;
  /** Those differences come by a push, or over HTTP by a long poll. */
  readonly needsPushes?: boolean;
  /** Runs after each step. */
  checkServer?(): void;
  /** Runs each time that the faults have stopped and all agree. */
  settle?(apps: readonly App[]): void;
  /** Runs after `settle`, if the seed used the feature. */
  atRest?(apps: readonly App[]): unknown;
}

export interface AppSetup {
  options?: NacosModuleOptions;
  imports?: string[];
  providers?: Provider[];
}
