import { NacosError } from '../../../lib/common/nacos.error.js';
import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { formatOf, parseDocument, parseParts, statedFormatOf } from '../../../lib/config/formats/parse-document.js';
import { type ConfigSettings, planLayers } from '../../../lib/config/layers/layer-plan.js';
import type { Layer } from '../../../lib/config/values/config-values.js';
import { treeOfObject } from '../../../lib/config/values/tree-builder.js';
import { ValuesBuilder } from '../../../lib/config/values/values-builder.js';
import { describeDocument, documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { AttributeName } from '../../embedded/folder/attributes-file.js';
import { ProblemsError } from '../problems.error.js';
import { isWrite, type Step } from './steps.js';
import type { LocalDocument, SyncedDocument } from './synced-document.js';

type ReadDocument = (key: DocumentKey) => Promise<SyncedDocument | undefined>;

const MAX_TAGS = 5;
const MAX_TAG_LENGTH = 64;
const MAX_ATTRIBUTE_LENGTH = 128;

/** Fails with all that is wrong with the documents, or with each app's config as it would be after the push. */
export async function checkPush(
  steps: readonly Step[],
  apps: readonly ConfigSettings[],
  checksSyntax: boolean,
  readFromServer: ReadDocument,
): Promise<void> {
  const found: (string | undefined)[] = [];
  for (const step of steps.filter(isWrite)) found.push(findExceededLimit(step), await findProblem(step, checksSyntax));
  const byId = new Map(steps.map((step) => [step.id, step]));
  const readAfterPush: ReadDocument = async (key) => {
    const step = byId.get(documentId(key));
    if (!step) return readFromServer(key);
    return isWrite(step) ? step.wanted : step.remote;
  };
  // A document that does not parse would be reported again for each profile.
  if (!found.some(Boolean)) for (const app of apps) found.push(await problemOfApp(app, readAfterPush));
  const problems = found.filter((problem) => problem !== undefined);
  if (problems.length > 0) throw new ProblemsError(problems, 'Nothing was published.');
}

/** Nacos would refuse these only midway through the push. A value that the server already holds is within its limits. */
function findExceededLimit({ wanted, remote }: Step): string | undefined {
  if (!wanted) return undefined;
  const readChanged = (name: AttributeName): string => (wanted[name] === remote?.[name] ? '' : (wanted[name] ?? ''));
  const tags = readChanged('tags').split(',');
  if (tags.length > MAX_TAGS || tags.some((tag) => tag.length > MAX_TAG_LENGTH)) {
    return `${describeDocument(wanted)} may have at most ${MAX_TAGS} tags, each of at most ${MAX_TAG_LENGTH} characters.`;
  }
  const long = (['description', 'appName'] as const).find((name) => readChanged(name).length > MAX_ATTRIBUTE_LENGTH);
  return long && `The ${long} of ${describeDocument(wanted)} may have at most ${MAX_ATTRIBUTE_LENGTH} characters.`;
}

/** What is wrong with a document that is about to be published, if anything. */
export async function findProblem(
  { local, wanted, remote }: { local?: LocalDocument; wanted?: SyncedDocument; remote?: SyncedDocument },
  checksSyntax: boolean,
): Promise<string | undefined> {
  if (!local || !wanted) return undefined;
  const subject = describeDocument(wanted);
  if (isCipherDocument(wanted)) {
    // Any other text is in the clear, or was encrypted with a key that we do not have.
    const isPulledText = local.isAsPublished || wanted.content === remote?.content;
    const cure =
      'Publish it from an app, which has the cipher, and pull. To copy it, use "npx --no nacos-nest config promote".';
    return isPulledText ? undefined : `${subject} is encrypted, and the folder has no data key for its text. ${cure}`;
  }
  const format = statedFormatOf(wanted.dataId, wanted.type);
  return format && checksSyntax ? problemOf(() => parseParts(subject, wanted.content, format)) : undefined;
}

/** Merges and checks an app's documents as the app would at its start. `read` gives each document. */
function problemOfApp(settings: ConfigSettings, read: ReadDocument): Promise<string | undefined> {
  const { profiles, config } = settings;
  const subject = profiles.length > 0 ? `With the profile ${profiles.join('+')}` : 'With no profile';
  return problemOf(async () => {
    const layers: Layer[] = [{ layer: 'defaults', tree: treeOfObject('config.defaults', config.defaults ?? {}) }];
    for (const { key, kind } of planLayers(settings)) {
      const document = await read(key);
      if (!document && kind === 'import')
        throw new NacosError('DOCUMENT_NOT_FOUND', `${describeDocument(key)} would not exist.`);
      if (!document) continue;
      if (isCipherDocument(key))
        throw new NacosError('FILTER_FAILED', `${key.dataId} is encrypted, and only the app has its cipher.`);
      const format = formatOf(key.dataId, document.type, config.fileExtension);
      layers.push({
        layer: key.dataId,
        tree: await parseDocument(describeDocument(key), document.content, format, profiles),
      });
    }
    layers.push({ layer: 'overrides', tree: treeOfObject('config.overrides', config.overrides ?? {}) });
    await new ValuesBuilder(settings).build(layers);
  }).then((problem) => problem && `${subject}: ${problem}`);
}

const CODES_OF_BAD_CONFIG = new Set([
  'DOCUMENT_NOT_FOUND',
  'DOCUMENT_INVALID',
  'KEY_NOT_FOUND',
  'VALUE_INVALID',
  'LIMIT_EXCEEDED',
  'FILTER_FAILED',
]);

async function problemOf(check: () => Promise<unknown>): Promise<string | undefined> {
  try {
    await check();
    return undefined;
  } catch (error) {
    if (error instanceof NacosError && CODES_OF_BAD_CONFIG.has(error.code)) return error.message;
    throw error;
  }
}
