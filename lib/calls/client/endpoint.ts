/** One argument of a method. Without a `name` it is an object of many values, or the whole body. */
export interface Binding {
  readonly place: 'path' | 'query' | 'header' | 'body' | 'signal';
  readonly index: number;
  readonly name?: string;
}

/** `:name` takes one segment of a path, and `*name` any number. */
export interface PathVariable {
  readonly name: string;
  readonly isWildcard: boolean;
}

/** What one method of a `@ServiceClient` declares. */
export interface Endpoint {
  /** `StockClient.item`, for errors. */
  readonly label: string;
  readonly method: string;
  /** Encoded text and variables, in order. */
  readonly path: readonly (string | PathVariable)[];
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string>>;
  readonly bindings: readonly Binding[];
}

const VARIABLE = /([:*][A-Za-z_$][\w$]*)/;

/** Joins paths as Nest's router does. `\:` is a plain colon. Throws what is wrong with them. */
export function parsePath(...paths: string[]): Endpoint['path'] {
  const segments = paths.flatMap((path) => path.split('/')).filter(Boolean);
  const template = `/${segments.join('/')}${segments.length > 0 && /[^/]\/$/.test(paths.at(-1)!) ? '/' : ''}`;
  return template
    .replaceAll('\\:', '%3A')
    .split(VARIABLE)
    .map((part, index) => {
      if (index % 2 === 1) return { name: part.slice(1), isWildcard: part.startsWith('*') };
      const [sign] = /[{}()?#*\\]/.exec(part) ?? [];
      if (sign) throw new Error(`its path has "${sign}". Write a variable as :name, and a query with @Query`);
      return encodeURI(part.replaceAll('%3A', ':')).replaceAll('%25', '%');
    });
}
