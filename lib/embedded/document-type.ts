import { extname } from 'node:path';

const TYPES = new Set(['properties', 'xml', 'json', 'text', 'html', 'yaml', 'toml']);

/** Nacos stores a missing or unknown type as `text`. */
export function knownType(type: string | null | undefined): string {
  return type && TYPES.has(type) ? type : 'text';
}

export function typeByExtension(dataId: string): string {
  const extension = extname(dataId).slice(1).toLowerCase();
  return knownType(extension === 'yml' ? 'yaml' : extension);
}
