// `.NAME.meta.yaml`, beside a document's file: what Nacos stores with the text. People read and edit it.
// This is stored user data: every later release must read it.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import * as v from 'valibot';
import { quote } from '../../../lib/common/log.js';
import { DOCUMENT_TYPES, typeNamed } from '../../../lib/transport/protocol/document-type.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import type { DocumentBody } from '../../memory/document-type.js';

export const ATTRIBUTE_NAMES = ['type', 'description', 'tags', 'appName'] as const;
export type AttributeName = (typeof ATTRIBUTE_NAMES)[number];

/** The empty text says that there is none. A missing field says nothing. */
export type StatedAttributes = Partial<Record<AttributeName, string>>;

export interface AttributesFile extends StatedAttributes {
  /** Of the text as it was published. The data key belongs to that text only. */
  readonly md5?: string;
  readonly dataKey?: string;
}

const SUFFIX = '.meta.yaml';
const MAX_NAME_BYTES = 255 - `.${SUFFIX}`.length;

const text = v.optional(v.pipe(v.nullable(v.string(), ''), v.trim()));
const fileSchema = v.strictObject({
  type: text,
  description: v.optional(v.nullable(v.string(), '')),
  tags: v.optional(v.nullable(v.union([v.string(), v.array(v.string())]), '')),
  appName: text,
  md5: text,
  dataKey: text,
});

/** Also with the extension that people often type instead. */
export function looksLikeAttributesFile(name: string): boolean {
  return /^\..+\.meta\.ya?ml$/i.test(name);
}

export function toAttributesPath(documentPath: string): string {
  const name = basename(documentPath);
  const fitting = Buffer.byteLength(name) > MAX_NAME_BYTES ? md5Of(name) : name;
  return `${documentPath.slice(0, -name.length)}.${fitting}${SUFFIX}`;
}

/** Nacos keeps tags as a set, and gives them with commas between, in any order. */
export function normalizeTags(tags: string | readonly string[]): string {
  const all = [tags].flat().flatMap((each) => each.split(/[,，]/));
  return [...new Set(all.map((tag) => tag.trim()).filter(Boolean))].sort().join();
}

export async function readAttributesFile(documentPath: string): Promise<AttributesFile | undefined> {
  const path = toAttributesPath(documentPath);
  // Most documents have none, and a read that fails costs ten times as much as this.
  if (!existsSync(path)) return undefined;
  const fail = (problem: string): never => {
    throw new Error(`${quote(basename(path))} ${problem}.`);
  };
  const { load, FAILSAFE_SCHEMA, Type, YAMLException } = await import('js-yaml');
  const bytes = await readFile(path);
  let fields: unknown;
  try {
    // Every value but null is text, as an app name such as 007 must be.
    const resolve = (word: string): boolean => /^(?:~|null|Null|NULL)$/.test(word);
    const nullType = new Type('tag:yaml.org,2002:null', { kind: 'scalar', resolve, construct: () => null });
    const schema = FAILSAFE_SCHEMA.extend({ implicit: [nullType] });
    fields = load(new TextDecoder('utf-8', { fatal: true }).decode(bytes), { schema }) ?? {};
  } catch (error) {
    if (!(error instanceof YAMLException)) fail('is not UTF-8 text');
    else fail(`is not valid YAML${error.mark ? ` at line ${error.mark.line + 1}` : ''}: ${error.reason}`);
  }
  const result = v.safeParse(fileSchema, fields);
  if (!result.success) {
    const field = result.issues[0].path?.[0].key;
    const rule = 'must hold only type, description and appName as text, and tags as a list';
    return fail(typeof field === 'string' ? `${rule}. See ${quote(field)}` : rule);
  }
  const { type, tags, ...rest } = result.output;
  const knownType = type && (typeNamed(type) ?? fail(`must have a type of ${DOCUMENT_TYPES.join(', ')}`));
  return { ...rest, type: knownType || undefined, tags: tags === undefined ? undefined : normalizeTags(tags) };
}

/** With `namesText` it has the MD5. That is left out where it can be, since it would change with each edit. */
export async function formatAttributesFile(body: DocumentBody, namesText: boolean): Promise<string> {
  const { dump } = await import('js-yaml');
  const { type, description, appName, encryptedDataKey: dataKey } = body;
  const tags = body.tags?.split(',').filter(Boolean);
  const fields = { type, description, tags, appName, md5: namesText ? md5Of(body.content) : undefined, dataKey };
  return dump(fields, { flowLevel: 1, lineWidth: -1, skipInvalid: true });
}
