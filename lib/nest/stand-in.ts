import type { NacosSettings } from '../client/options/settings.js';
import type { Transport } from '../transport/transport.js';

/** Takes the place of the environment and the network in unit tests. A module that has one runs no jobs. */
export interface StandIn<S extends NacosSettings = NacosSettings> {
  settingsOf(options: unknown, name: string | undefined): S;
  transportOf(settings: S, name: string | undefined): Transport & { close(): void };
}

/** Every `NacosModule` provides it to itself, as `null`, so that one override reaches all of them, named or not. */
export const STAND_IN = Symbol.for('The stand-in for Nacos');
