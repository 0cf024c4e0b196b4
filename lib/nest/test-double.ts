import type { ClientSetup } from '../client/client-parts.js';

/** Takes the place of the environment and the network in unit tests. A module that has one runs no jobs. */
export type TestDouble = (
  options: unknown,
  name: string | undefined,
) => Pick<ClientSetup, 'settings' | 'transport' | 'stubs'>;

/** Every `NacosModule` provides it to itself, as `null`, so that one override reaches all of them, named or not. */
export const TEST_DOUBLE = Symbol.for('The test double for Nacos');
