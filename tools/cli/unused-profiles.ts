import type { NacosSettings } from '../../lib/client/options/settings.js';
import { quote } from '../../lib/common/log.js';
import { formatOf, parseDocument } from '../../lib/config/formats/parse-document.js';
import type { DocumentKey, StoredDocument } from '../../lib/transport/protocol/document.js';

interface Layer {
  readonly key: DocumentKey;
  readonly stored?: StoredDocument;
}

/** The active profiles that choose neither a document nor a part of one. Such a profile is likely mistyped. */
export async function findUnusedProfiles(layers: readonly Layer[], settings: NacosSettings): Promise<string[]> {
  const { appName, profiles, config } = settings;
  const listValues = async (active: readonly string[]): Promise<string> => {
    const values: string[][] = [];
    for (const { key, stored } of layers) {
      if (!stored) continue;
      const format = formatOf(key.dataId, stored.type, config.fileExtension);
      // The caller reports a document that does not parse.
      const tree = await parseDocument(key.dataId, stored.content, format, active).catch(() => undefined);
      tree?.forEachScalar((scalar, name) => values.push([name, scalar.text]));
    }
    return JSON.stringify(values);
  };

  const unused: string[] = [];
  for (const profile of profiles) {
    const ownName = `${appName}-${profile}.${config.fileExtension ?? 'yaml'}`;
    if (layers.some(({ key, stored }) => stored && key.dataId === ownName)) continue;
    const others = profiles.filter((other) => other !== profile);
    if ((await listValues(profiles)) === (await listValues(others))) unused.push(profile);
  }
  return unused;
}

export function describeUnusedProfile(profile: string): string {
  return `The profile ${quote(profile)} has no document of its own, and changes no value of another.`;
}
