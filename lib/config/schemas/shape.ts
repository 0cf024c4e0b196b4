export type ShapeType = 'string' | 'number' | 'boolean' | 'bigint' | 'list' | 'map';

/** Called only when the config has something at that place, so that a recursive schema has an end. */
export type Describe = () => Description;

/** What one part of a schema takes. With no `type`, `constants` or `anyOf`, we cannot tell, and it may take anything. */
export interface Description {
  readonly type?: ShapeType;
  readonly constants?: readonly unknown[];
  readonly anyOf?: readonly Describe[];
  /** The keys of a map, or the first items of a list, by name or index. */
  readonly members?: ReadonlyMap<string, Describe>;
  /** All other keys or items. */
  readonly rest?: Describe;
  /** With no `rest`: whether the schema never looks at other keys, or passes them on unchecked. */
  readonly otherKeys?: 'ignored' | 'unchecked';
  /** Users' code changes the input before it is checked. `text` means that such code expects text. */
  readonly preprocess?: 'value' | 'text';
  /** It converts any input, as `Boolean('maybe')` does, so we must reject a value of the wrong type ourselves. */
  readonly coerces?: boolean;
  /** It replaces a wrong value with a fallback. */
  readonly catches?: boolean;
}

export const ANYTHING: Describe = () => ({});
const MAX_NESTED_ALTERNATIVES = 30;

export function membersOf<T>(parts: object, describe: (part: T) => Describe): Map<string, Describe> {
  return new Map(Object.entries(parts).map(([name, part]) => [name, describe(part as T)]));
}

/** The names and types that a schema wants at one key, as far as it tells them. */
export class Shape {
  static readonly UNKNOWN = new Shape([ANYTHING]);
  /** A key that the schema passes on unchecked. */
  static readonly UNCHECKED = new Shape([ANYTHING]);

  preprocess?: Description['preprocess'];
  private readonly alternatives: Description[] = [];
  /** The shapes of the keys and items that were asked for. Those that are not declared share the entry `undefined`. */
  private readonly members = { map: new Map<string | undefined, Shape>(), list: new Map<string | undefined, Shape>() };
  private readonly declared: Record<'map' | 'list', ReadonlySet<string>>;
  private catches = false;
  /** `false` if it may take anything. */
  readonly isKnown: boolean;
  /** The keys that it declares. */
  readonly names: readonly string[];
  readonly types: readonly ShapeType[];
  /** Whether we know every key that it will ask a map for. */
  readonly isExact: boolean;
  readonly passesOtherKeys: boolean;
  readonly ignoresOtherKeys: boolean;
  readonly coerces: boolean;

  /** All is worked out here, because one shape serves each item of a long list. */
  constructor(
    parts: readonly Describe[],
    /** Users' code gets a map or a list above this key before the schema does. */
    readonly isInsidePreprocess = false,
  ) {
    for (const part of parts) this.add(part(), 0);
    const { alternatives } = this;
    const namesIn = (type: ShapeType): Set<string> =>
      new Set(this.all(type).flatMap(({ members }) => [...(members?.keys() ?? [])]));
    this.declared = { map: namesIn('map'), list: namesIn('list') };
    this.names = [...this.declared.map];
    this.types = [...new Set(alternatives.flatMap(({ type }) => type ?? []))];
    this.isKnown = alternatives.every(({ type, constants }) => type ?? constants);
    this.passesOtherKeys = this.all('map').some(({ otherKeys }) => otherKeys === 'unchecked');
    this.isExact = this.isKnown && !this.preprocess && !isInsidePreprocess && !this.passesOtherKeys;
    this.ignoresOtherKeys = this.isExact && this.all('map').every(({ otherKeys }) => otherKeys === 'ignored');
    this.coerces = !this.catches && alternatives.some(({ coerces }) => coerces);
  }

  takes(type: ShapeType): boolean {
    return !this.isKnown || this.types.includes(type);
  }

  takesValue(value: unknown): boolean {
    if (value === undefined || this.takes(typeof value as ShapeType)) return true;
    return this.alternatives.some(({ constants }) => constants?.includes(value));
  }

  /** The shape of one key of a map, or one item of a list. */
  member(type: 'map' | 'list', name: string): Shape {
    if (!this.isKnown) return this === Shape.UNCHECKED ? this : Shape.UNKNOWN;
    const id = this.declared[type].has(name) ? name : undefined;
    let shape = this.members[type].get(id);
    if (!shape) this.members[type].set(id, (shape = this.findMember(type, name)));
    return shape;
  }

  /** Equal for schemas that one line of code has built. */
  summary(): string {
    return [
      this.types.join('|'),
      ...this.names.map((name) => `${name}:${this.member('map', name).types.join('|')}`),
    ].join();
  }

  private findMember(type: 'map' | 'list', name: string): Shape {
    const parents = this.all(type);
    const parts = parents.flatMap(({ members, rest }) => members?.get(name) ?? rest ?? []);
    if (parts.length > 0) return new Shape(parts, this.isInsidePreprocess || this.preprocess !== undefined);
    return parents.some(({ otherKeys }) => otherKeys === 'unchecked') ? Shape.UNCHECKED : Shape.UNKNOWN;
  }

  private all(type: ShapeType): Description[] {
    return this.alternatives.filter((each) => each.type === type);
  }

  private add(description: Description, depth: number): void {
    this.preprocess ??= description.preprocess;
    this.catches ||= description.catches === true;
    if (!description.anyOf) this.alternatives.push(description);
    else if (depth >= MAX_NESTED_ALTERNATIVES) this.alternatives.push({});
    else for (const part of description.anyOf) this.add(part(), depth + 1);
  }
}
