import { extname } from 'node:path';

const MEDIA_TYPES = new Map([
  ['properties', 'text/plain'],
  ['xml', 'application/xml'],
  ['json', 'application/json'],
  ['text', 'text/plain'],
  ['html', 'text/html'],
  ['yaml', 'text/plain'],
  ['toml', 'text/plain'],
]);

/** Nacos stores a missing or unknown type as `text`. */
export function knownType(type: string | null | undefined): string {
  return type && MEDIA_TYPES.has(type) ? type : 'text';
}

export function typeByExtension(dataId: string): string {
  const extension = extname(dataId).slice(1).toLowerCase();
  return knownType(extension === 'yml' ? 'yaml' : extension);
}

export function mediaTypeOf(type: string): string {
  return MEDIA_TYPES.get(type) ?? 'text/plain';
}
