import { HANDLER_MEMBERS } from './class-metadata.js';

export interface OnConfigChangeOptions {
  /** The `name` of the `NacosModule` to follow. Default: the one with no name. */
  module?: string;
}

/**
 * Calls a method of a provider or controller after each edit that changes a key at or below the prefix, with those
 * changes. Calls of one method never overlap, and an error in it is only logged.
 */
export function OnConfigChange(prefix = '', { module }: OnConfigChangeOptions = {}): MethodDecorator {
  return ({ constructor }, method) => {
    HANDLER_MEMBERS.add(
      constructor,
      { module, method, prefix },
      (earlier) => earlier.method === method && earlier.prefix === prefix && earlier.module === module,
    );
  };
}
