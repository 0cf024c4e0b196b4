import { isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { unzipSync } from 'fflate';
import { FAILSAFE_SCHEMA, load, Type } from 'js-yaml';
import * as v from 'valibot';
import { quote } from '../../../lib/common/log.js';
import { messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { limitError, MAX_DOCUMENT_BYTES } from '../../../lib/config/limits.js';
import { defaultType } from '../../memory/document-type.js';
import { isStorableName } from '../../memory/checks.js';
import { typeNamed } from '../../../lib/transport/protocol/document-type.js';
import { ProblemsError } from '../problems.error.js';
import type { SyncedDocument } from './synced-document.js';

const MAX_ZIP_BYTES = 256 * 1024 * 1024;
/** Nacos 1.4.2 and later write `.metadata.yml`. The older `.meta.yml` has only app names, and is not read. */
const METADATA_FILE = /(?:^|\/)\.(?:metadata|meta)\.yml$/;
/** Folders, and what macOS and Windows add when a zip is packed again. */
const IGNORED = /\/$|^__MACOSX\/|(?:^|\/)(?:\.DS_Store|Thumbs\.db|desktop\.ini)$/;

/** Every value is text, as a dataId such as 007 must be. Java writes a text with a control character in Base64. */
const YAML_SCHEMA = FAILSAFE_SCHEMA.extend(
  new Type('tag:yaml.org,2002:binary', {
    kind: 'scalar',
    construct: (text: string) => Buffer.from(text, 'base64').toString(),
  }),
);

/** Java writes `null` for a missing value. */
const optionalText = v.pipe(
  v.nullish(v.string(), ''),
  v.transform((text) => (text === 'null' ? '' : text)),
);

const metadataSchema = v.object({
  metadata: v.array(
    v.object({ group: v.string(), dataId: v.string(), type: optionalText, desc: optionalText, appName: optionalText }),
  ),
});

type Metadata = v.InferOutput<typeof metadataSchema>['metadata'][number];

/** The documents of a zip that the Nacos console exported. A zip does not name its namespace. */
export async function readExportZip(path: string, namespace: string): Promise<SyncedDocument[]> {
  const entries = await unpack(path);
  const metadataName = [...entries.keys()].find((name) => METADATA_FILE.test(name));
  // Someone who unpacks an export and packs it again often adds a folder around it.
  const names = [...entries.keys()].filter((name) => name !== metadataName);
  const prefix = /^(.*\/)[^/]*\/[^/]*$/s.exec(names[0] ?? '')?.[1] ?? '';
  const metadata = metadataName?.endsWith('.metadata.yml') ? parseMetadata(entries.get(metadataName)!) : undefined;

  const documents: SyncedDocument[] = [];
  const problems: string[] = [];
  for (const [name, bytes] of entries) {
    if (name === metadataName) continue;
    const steps = name.startsWith(prefix) ? name.slice(prefix.length).split('/') : [];
    const [group = '', dataId = ''] = steps;
    const content = isUtf8(bytes) ? Buffer.from(bytes).toString() : undefined;
    if (steps.length !== 2 || !steps.every((step) => isStorableName(step) && !/^\.\.?$/.test(step))) {
      problems.push(`The entry ${quote(name)} is not named GROUP/DATA_ID.`);
    } else if (!content?.trim()) {
      problems.push(`The entry ${quote(name)} is ${content === undefined ? 'not UTF-8 text' : 'blank'}.`);
    } else {
      const { type, desc: description = '', appName } = metadata?.get(`${group}/${dataId}`) ?? {};
      const knownType = typeNamed(type) ?? defaultType(dataId);
      documents.push({ namespace, group, dataId, content, type: knownType, description, appName });
    }
  }
  if (problems.length > 0) throw new ProblemsError(problems, 'Nothing was changed.');
  return documents;
}

async function unpack(path: string): Promise<Map<string, Uint8Array>> {
  const tooLarge = (): NacosError =>
    new NacosError('LIMIT_EXCEEDED', 'The zip is past the limit of 256 MiB, packed or unpacked.');
  let totalBytes = 0;
  try {
    if ((await stat(path)).size > MAX_ZIP_BYTES) throw tooLarge();
    // An entry is unpacked into a buffer of the size that it states, so the stated sizes bound the memory.
    const files = unzipSync(await readFile(path), {
      filter({ name, size, originalSize }) {
        if (originalSize > MAX_DOCUMENT_BYTES) throw limitError(`The entry ${quote(name)}`, 'size');
        if ((totalBytes += Math.max(size, originalSize)) > MAX_ZIP_BYTES) throw tooLarge();
        return true;
      },
    });
    // Some Windows tools write backslashes.
    const entries = Object.entries(files).map(([name, bytes]) => [name.replaceAll('\\', '/'), bytes] as const);
    return new Map(entries.filter(([name]) => !IGNORED.test(name)));
  } catch (error) {
    if (error instanceof NacosError) throw error;
    throw new NacosError('INVALID_ARGUMENT', `Cannot read the zip ${quote(path)}: ${messageOf(error)}.`);
  }
}

function parseMetadata(bytes: Uint8Array): Map<string, Metadata> {
  try {
    const { metadata } = v.parse(metadataSchema, load(new TextDecoder().decode(bytes), { schema: YAML_SCHEMA }));
    return new Map(metadata.map((one) => [`${one.group}/${one.dataId}`, one]));
  } catch {
    throw new NacosError('INVALID_ARGUMENT', "The zip's .metadata.yml is not as Nacos writes it.");
  }
}
