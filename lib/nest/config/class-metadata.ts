import type { BindingSpec } from '../../config/values/binding.js';
import { ClassList } from '../class-list.js';

export interface BoundMember {
  /** The name of the `NacosModule` that it reads from. */
  readonly module: string | undefined;
  /** A subclass's binding of the same property replaces it. */
  readonly property: string | symbol | undefined;
  readonly spec: BindingSpec;
}

export interface HandlerMember {
  readonly module: string | undefined;
  readonly method: string | symbol;
  readonly prefix: string;
  readonly immediate: boolean;
}

export const BOUND_MEMBERS = new ClassList<BoundMember>('nacos-nest:bound-members');
export const HANDLER_MEMBERS = new ClassList<HandlerMember>('nacos-nest:handler-members');
