import { getOrCreate } from '../../common/get-or-create.js';

export type TypeName = 'string' | 'number' | 'boolean' | 'bigint' | 'date' | 'list' | 'map';

/** Called only when the config has something at that place, so that a recursive schema has an end. */
export type Describe = () => Description;

/** What one part of a schema takes. With no `type`, `constants` or `anyOf`, it tells nothing. */
export interface Description {
  readonly type?: TypeName;
  readonly constants?: readonly unknown[];
  readonly anyOf?: readonly Describe[];
  /** The keys of a map, or the first items of a list, by name or index. */
  readonly members?: ReadonlyMap<string, Describe>;
  /** All other keys or items. */
  readonly rest?: Describe;
  /** With no `rest`: it passes other keys on unchecked. Otherwise it never looks at them. */
  readonly passesOtherKeys?: boolean;
  /** Text with a rule that the empty text is likely to break, such as a URL. */
  readonly refusesEmpty?: boolean;
  /** Users' code changes the input before it is checked. `text` means that such code expects text. */
  readonly preprocess?: 'value' | 'text';
  /** It replaces a wrong value with a fallback. */
  readonly catches?: boolean;
}

export const ANYTHING: Describe = () => ({});
export const ABSENT: Describe = () => ({ constants: [undefined] });
export const NULL: Describe = () => ({ constants: [null] });
const MAX_NESTED_ALTERNATIVES = 30;

/** For a kind of schema that is named as a type of single values is. Any other kind tells nothing. */
export function describeScalar(kind: string): Description {
  return /^(?:string|number|boolean|bigint|date)$/.test(kind) ? { type: kind as TypeName } : {};
}

export function describeMembers<T>(parts: object, describe: (part: T) => Describe): Map<string, Describe> {
  return new Map(Object.entries(parts).map(([name, part]) => [name, describe(part as T)]));
}

/** The names and types that a schema declares at one key, with its unions and wrappers opened. */
export class DeclaredType {
  readonly alternatives: Description[] = [];
  readonly types: readonly TypeName[];
  readonly constants: readonly unknown[];
  /** The keys of its maps and the indexes of its tuples. */
  readonly names: ReadonlySet<string>;
  readonly tellsNothing: boolean;
  preprocess?: Description['preprocess'];
  catches = false;
  /** Keys that are not declared share the entry `undefined`, so one type serves each item of a long list. */
  private readonly members = new Map<string | undefined, DeclaredType | undefined>();
  private readonly parts = new Map<string, DeclaredType>();

  constructor(parts: readonly Describe[]) {
    for (const part of parts) this.add(part(), 0);
    const { alternatives } = this;
    this.types = [...new Set(alternatives.flatMap(({ type }) => type ?? []))];
    this.constants = alternatives.flatMap(({ constants }) => constants ?? []);
    this.names = new Set(alternatives.flatMap(({ members }) => [...(members?.keys() ?? [])]));
    this.tellsNothing = alternatives.some(({ type, constants }) => !type && !constants);
  }

  takes(type: TypeName): boolean {
    return this.types.includes(type);
  }

  takesValue(value: unknown): boolean {
    if (this.constants.includes(value)) return true;
    if (value === '') return this.alternatives.some(({ type, refusesEmpty }) => type === 'string' && !refusesEmpty);
    return this.takes(value instanceof Date ? 'date' : (typeof value as TypeName));
  }

  /** The type of one key or item. `undefined` if the schema does not check it. */
  member(name: string): DeclaredType | undefined {
    const id = this.names.has(name) ? name : undefined;
    if (!this.members.has(id)) {
      const parts = this.alternatives.flatMap(({ members, rest }) => members?.get(name) ?? rest ?? []);
      this.members.set(id, parts.length > 0 ? new DeclaredType(parts) : undefined);
    }
    return this.members.get(id);
  }

  /** Only the lists, or only the maps, of a union. `matches` can narrow those down further. */
  only(type: 'list' | 'map', matches: (part: DeclaredType) => boolean = () => true): DeclaredType {
    if (this.alternatives.length === 1) return this;
    const select = (indexes: readonly number[]): DeclaredType =>
      getOrCreate(
        this.parts,
        indexes.join(),
        () => new DeclaredType(indexes.map((at) => () => this.alternatives[at]!)),
      );
    const all = this.alternatives.flatMap((each, index) => (each.type === type ? [index] : []));
    const matching = all.length > 1 ? all.filter((index) => matches(select([index]))) : all;
    return select(matching.length > 0 ? matching : all);
  }

  /** Equal for schemas that one line of code has built. */
  summary(): string {
    return [this.types, ...Array.from(this.names, (name) => `${name}:${this.member(name)!.types.join('|')}`)].join();
  }

  private add(description: Description, depth: number): void {
    this.preprocess ??= description.preprocess;
    this.catches ||= description.catches === true;
    if (!description.anyOf) this.alternatives.push(description);
    else if (depth >= MAX_NESTED_ALTERNATIVES) this.alternatives.push({});
    else for (const part of description.anyOf) this.add(part(), depth + 1);
  }
}
