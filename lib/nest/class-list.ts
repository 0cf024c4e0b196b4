/** A list that our decorators keep in a class's metadata. A subclass starts from its parent's list. */
export class ClassList<T> {
  constructor(private readonly key: string) {}

  of(type: unknown): readonly T[] {
    return (typeof type === 'function' && (Reflect.getMetadata(this.key, type) as T[] | undefined)) || [];
  }

  add(type: object, member: T, isReplaced: (earlier: T) => boolean = () => false): void {
    Reflect.defineMetadata(this.key, [...this.of(type).filter((earlier) => !isReplaced(earlier)), member], type);
  }
}
