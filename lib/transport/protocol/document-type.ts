/** The types that Nacos stores with a document. */
export const DOCUMENT_TYPES = ['yaml', 'properties', 'json', 'xml', 'text', 'html', 'toml'] as const;

export type DocumentType = (typeof DOCUMENT_TYPES)[number];

const ALIASES = new Map([
  ['yml', 'yaml'],
  ['htm', 'html'],
]);

/** The type that a name or a file extension stands for, in any letter case. */
export function typeNamed(name: string | undefined): DocumentType | undefined {
  const lowerCase = name?.toLowerCase() ?? '';
  return DOCUMENT_TYPES.find((type) => type === (ALIASES.get(lowerCase) ?? lowerCase));
}

export function extensionOf(dataId: string): string | undefined {
  return /\.([^.]+)$/.exec(dataId)?.[1]?.toLowerCase();
}

export function typeByExtension(dataId: string): DocumentType | undefined {
  return typeNamed(extensionOf(dataId));
}
