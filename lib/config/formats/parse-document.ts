import { setImmediate } from 'node:timers/promises';
import { getOrCreate } from '../../common/get-or-create.js';
import { extensionOf, typeNamed } from '../../transport/protocol/document-type.js';
import { checkDocumentSize } from '../limits.js';
import { type ConfigNode, mergeNodes } from '../values/config-node.js';
import { type Steps, TreeBuilder } from '../values/tree-builder.js';
import * as env from './env.js';
import * as json from './json.js';
import { isActivePart } from './profiles.js';
import * as properties from './properties.js';
import { checkNoConflict } from './syntax-error.js';

export type Format = 'yaml' | 'properties' | 'json' | 'xml';
/** A local file can also be a `.env` file. */
export type FileFormat = Format | 'env';

interface Parser {
  parse(text: string, builder: TreeBuilder): Steps;
}

interface ParseOptions {
  /** Lets other work run during a long parse. Not at the start, whose deadline could pass in a pause. */
  readonly pauses?: boolean;
  readonly warn?: (message: string) => void;
}

const MIN_PAUSED_LENGTH = 64 * 1024;
const MAX_BLOCK_MS = 10;

/**
 * Those that need a library are loaded when first needed. The paths are literal so that bundlers can follow them, and
 * each is imported once, since Jest can trip over two imports of a module that is still linking.
 */
const PARSERS: Record<FileFormat, () => Parser | Promise<Parser>> = {
  yaml: () => import('./yaml.js'),
  xml: () => import('./xml.js'),
  properties: () => properties,
  json: () => json,
  env: () => env,
};
const loadedParsers = new Map<FileFormat, Parser | Promise<Parser>>();

function formatNamed(name: string | undefined): Format | undefined {
  const type = typeNamed(name);
  return type !== undefined && Object.hasOwn(PARSERS, type) ? (type as Format) : undefined;
}

/** By the dataId's extension, then the type stored in Nacos. `undefined` if neither names a format that we parse. */
export function statedFormatOf(dataId: string, storedType?: string): Format | undefined {
  return formatNamed(extensionOf(dataId)) ?? formatNamed(storedType);
}

/** The stated format, or else that of the `fileExtension` option. */
export function formatOf(dataId: string, storedType?: string, fileExtension?: string): Format {
  return statedFormatOf(dataId, storedType) ?? formatNamed(fileExtension) ?? 'yaml';
}

/** By the extension. `.env`, `.env.local` and `prod.env` are `.env` files. `undefined` for any other name. */
export function formatOfFile(path: string): FileFormat | undefined {
  return formatNamed(extensionOf(path)) ?? (/\.env(?:\.[\w-]+)*$/i.test(path) ? 'env' : undefined);
}

/** Loads a parser, so that it is ready when the document arrives. */
export async function preloadParser(format: FileFormat): Promise<Parser> {
  return getOrCreate(loadedParsers, format, PARSERS[format]);
}

/** One tree for each part of the text. `subject` starts each error. */
export async function parseParts(
  subject: string,
  content: string,
  format: FileFormat,
  { pauses = false, warn }: ParseOptions = {},
): Promise<ConfigNode[]> {
  checkDocumentSize(subject, content);
  const parser = await preloadParser(format);
  const builder = new TreeBuilder(subject, warn);
  const text = content.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  checkNoConflict(subject, text);
  const steps = parser.parse(text, builder);
  for (let pausedAt = performance.now(); !steps.next().done;) {
    if (!pauses || content.length < MIN_PAUSED_LENGTH || performance.now() - pausedAt < MAX_BLOCK_MS) continue;
    await setImmediate();
    pausedAt = performance.now();
  }
  return builder.parts;
}

/** The keys of a document, from the parts that apply under these profiles. */
export async function parseDocument(
  subject: string,
  content: string,
  format: FileFormat,
  profiles: readonly string[],
  options?: ParseOptions,
): Promise<ConfigNode> {
  const parts = await parseParts(subject, content, format, options);
  return mergeNodes(parts.filter((part) => isActivePart(part, profiles, subject)));
}
