import type { ClientContext } from '../../common/client-context.js';
import { NacosError } from '../../common/nacos.error.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import type { DocumentVersion } from '../documents/document-version.js';
import type { WatchedDocument } from '../documents/watched-document.js';
import { formatOf, parseDocument } from '../formats/parse-document.js';
import type { Layer } from '../values/config-values.js';
import type { ConfigSettings, LayerSpec } from './layer-plan.js';

export const NAMESPACE_HINT = 'A namespace is given by its id, not by its display name in the console.';

export interface DocumentLayer {
  readonly spec: LayerSpec;
  readonly document: WatchedDocument;
}

export interface ParsedVersion {
  readonly version: DocumentVersion;
  /** An absent document has none. */
  readonly content?: Layer;
}

/** Runs the filters and the parser. Once the app runs, a large document is parsed with pauses. */
export async function parseVersion(
  layer: DocumentLayer,
  version: DocumentVersion,
  { settings: { config, profiles }, context }: { settings: ConfigSettings; context: ClientContext },
  isRunning: boolean,
): Promise<ParsedVersion | NacosError> {
  const { document, spec } = layer;
  const { file, key } = spec;
  const { source, stored } = version;
  try {
    const text = await document.readContent(version);
    if (text === undefined) return explainAbsence(layer, isRunning) ?? { version };
    const kind = source === 'override' ? 'override file of' : 'document';
    const subject = file ? `The file ${key.dataId}` : `The ${kind} ${document.name}`;
    // An override file has no type of its own.
    const type = stored?.type ?? document.lastRead.answer?.stored?.type;
    const format = file?.format ?? formatOf(key.dataId, type, config.fileExtension);
    const tree = await parseDocument(subject, text, format, profiles, {
      pauses: isRunning,
      warn: (message) => context.log.warn(message),
    });
    const origin = { ...(!file && { document: key }), source, ...(stored?.variant && { variant: stored.variant }) };
    return { version, content: { tree, layer: key.dataId, ...origin } };
  } catch (error) {
    return document.toSafeError(error);
  }
}

/** `undefined` if the document may be absent. */
function explainAbsence({ spec, document }: DocumentLayer, isRunning: boolean): NacosError | undefined {
  const { kind, key, file } = spec;
  const { inUse, name } = document;
  // When an override file goes, one of the app's documents may well turn out never to have existed.
  const wasLoaded = inUse?.stored && inUse.source !== 'override';
  if (kind === 'optional' || (kind === 'app' && !wasLoaded)) return undefined;
  if (file) {
    const message = `The file ${file.path} does not exist. Create it, or mark it optional in config.files.`;
    return new NacosError('DOCUMENT_NOT_FOUND', message);
  }
  const hint = key.namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
  const advice = isRunning
    ? 'Only an import marked optional may go while the app runs.'
    : `Publish it, or mark the import optional.${hint}`;
  return new NacosError('DOCUMENT_NOT_FOUND', `The document ${name} does not exist. ${advice}`);
}
