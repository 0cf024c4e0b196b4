import { addMember } from '../members.js';
import type { ModuleChoice } from '../nacos-token.js';

export interface OnConfigChangeOptions extends ModuleChoice {
  /** Also call it once at the start, with every value below the prefix as `added`. Default: `false`. */
  immediate?: boolean;
}

/**
 * Calls a method of a provider or controller after each edit that changes a key at or below the prefix, with those
 * changes. Calls of one method never overlap. An error is logged, and shows in the status until a call succeeds.
 */
export function OnConfigChange(
  prefix = '',
  { module, immediate = false }: OnConfigChangeOptions = {},
): MethodDecorator {
  return ({ constructor }, method) => {
    const id = JSON.stringify([String(method), prefix, module]);
    addMember(constructor, { module, id, handler: { method, prefix, immediate } });
  };
}
