import { quote } from '../../../lib/common/log.js';
import { messageOf } from '../../../lib/common/nacos.error.js';
import { FILE_EXTENSIONS } from '../../../lib/config/config.options.js';
import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { formatOf, parseDocument } from '../../../lib/config/formats/parse-document.js';
import { keysSpringReadsDifferently } from './spring-differences.js';
import type { NacosSettings } from '../../../lib/client/options/settings.js';
import { describeDocument, type DocumentKey, type StoredDocument } from '../../../lib/transport/protocol/document.js';
import { describeVariant } from '../../../lib/transport/protocol/gray.js';
import type { Transport } from '../../../lib/transport/transport.js';
import { describeUnusedProfile, findUnusedProfiles } from '../unused-profiles.js';
import { fail, type Finding, listOf, ok, skip, warn } from './finding.js';
import type { Reading } from './readings.js';

export async function checkDocuments(
  transport: Transport,
  settings: NacosSettings,
  readings: readonly Reading[],
): Promise<Finding[]> {
  if (readings.length === 0) return [skip('documents', 'give --app-name, NACOS_APP_NAME or --import to name them')];
  const findings: Finding[] = [];
  for (const { key, kind, stored, error } of readings) {
    if (stored) findings.push(...(await checkContent(key, stored, settings)));
    else if (error?.code === 'FORBIDDEN') findings.push(skip('documents', `${key.dataId} may not be read`));
    else if (error)
      findings.push(
        fail('documents', `Cannot read ${describeDocument(key)}. ${error.message}`, "The server's log has the cause."),
      );
    else if (kind === 'optional') findings.push(ok('documents', `${key.dataId} does not exist, and is optional`));
    else if (kind === 'import') {
      const other = await findUnderOtherExtension(transport, key);
      const cure = other
        ? `${other} exists. Import it by that name.`
        : `Publish it (npx --no nacos-nest config publish ${key.dataId} FILE), correct the group and namespace, or mark it optional.`;
      findings.push(fail('documents', `The import ${describeDocument(key)} does not exist.`, cure));
    }
  }
  findings.push(...(await checkOwnAbsences(transport, settings, readings)));
  // After a failure, a profile may only seem to be unused.
  if (findings.some(({ status }) => status === 'fail' || status === 'skip')) return findings;
  const cure = 'Check its spelling in profiles (NACOS_PROFILES).';
  const unused = await findUnusedProfiles(readings, settings);
  return [...findings, ...unused.map((profile) => warn('documents', describeUnusedProfile(profile), cure))];
}

async function checkOwnAbsences(
  transport: Transport,
  { appName }: NacosSettings,
  readings: readonly Reading[],
): Promise<Finding[]> {
  const absent = readings
    .filter(({ kind, stored, error }) => kind === 'app' && !stored && !error)
    .map(({ key }) => key);
  const [first] = absent;
  if (!first) return [];
  const names = absent.map(({ dataId }) => dataId).join(', ');
  const others = await Promise.all(absent.map((key) => findUnderOtherExtension(transport, key)));
  const unread = others.filter((dataId) => dataId && !readings.some(({ key }) => key.dataId === dataId));
  const misnamed =
    unread.length > 0 && `The app does not read ${unread.join(', ')}. Rename it, or set config.fileExtension.`;

  const isOwn = ({ kind, key }: Reading): boolean => kind === 'app' || key.dataId.startsWith(`${appName}.`);
  if (readings.some((reading) => isOwn(reading) && (reading.stored ?? reading.error))) {
    return [
      misnamed
        ? warn('documents', `Not there: ${names}.`, misnamed)
        : ok('documents', `absent, as they may be: ${names}`),
    ];
  }
  const cure =
    'Publish one, or correct appName, the group and the namespace. If the app has no config, pass --no-documents.';
  const verdict = readings.some(({ stored }) => stored) ? warn : fail;
  return [
    verdict(
      'documents',
      `None of ${names} exists in namespace ${first.namespace}, group ${first.group}.`,
      misnamed || cure,
    ),
  ];
}

async function findUnderOtherExtension({ config }: Transport, key: DocumentKey): Promise<string | undefined> {
  const own = FILE_EXTENSIONS.find((extension) => key.dataId.endsWith(`.${extension}`));
  for (const extension of own ? FILE_EXTENSIONS.filter((each) => each !== own) : []) {
    const dataId = key.dataId.slice(0, -own!.length) + extension;
    if (await config.read({ ...key, dataId }).catch(() => undefined)) return dataId;
  }
  return undefined;
}

async function checkContent(key: DocumentKey, stored: StoredDocument, settings: NacosSettings): Promise<Finding[]> {
  const { dataId } = key;
  if (isCipherDocument(key)) return [ok('documents', `${dataId} exists, and is encrypted, so it is not parsed here`)];
  const format = formatOf(dataId, stored.type, settings.config.fileExtension);
  try {
    const tree = await parseDocument(
      `The document ${describeDocument(key)}`,
      stored.content,
      format,
      settings.profiles,
    );
    let count = 0;
    tree.forEachScalar(() => count++);
    const parsed = ok(
      'documents',
      `${dataId} is ${format} with ${count} ${count === 1 ? 'key' : 'keys'}, MD5 ${stored.md5}${stored.variant ? `; this is ${describeVariant(stored.variant)}` : ''}`,
    );
    const keys = await keysSpringReadsDifferently(dataId, stored.content, format);
    if (keys.length === 0) return [parsed];
    const message = `A Spring app reads these keys of ${dataId} differently from what was typed: ${listOf(keys.map(quote))}.`;
    const cure = 'This module keeps the typed text. If a Spring app shares the document, put those values in quotes.';
    return [parsed, { ...warn('spring', message, cure), keys }];
  } catch (error) {
    const cure = 'Fix it and publish it again. Running apps keep their last good values, but none can start on it.';
    return [fail('documents', messageOf(error), cure)];
  }
}
