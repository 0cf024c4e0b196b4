import type { BindingSpec } from '../../config/values/binding.js';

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

/** What our decorators note on a class. A subclass starts from its parent's list. */
class ClassList<T> {
  constructor(private readonly key: string) {}

  of(type: unknown): readonly T[] {
    return (typeof type === 'function' && (Reflect.getMetadata(this.key, type) as T[] | undefined)) || [];
  }

  add(type: object, member: T, isReplaced: (earlier: T) => boolean): void {
    Reflect.defineMetadata(this.key, [...this.of(type).filter((earlier) => !isReplaced(earlier)), member], type);
  }
}

export const BOUND_MEMBERS = new ClassList<BoundMember>('nacos-nest:bound-members');
export const HANDLER_MEMBERS = new ClassList<HandlerMember>('nacos-nest:handler-members');
