import type { ConfigNode } from '../../../lib/config/values/config-node.js';
import { joinKey } from '../../../lib/config/values/key-path.js';
import { type Format, parseParts } from '../../../lib/config/formats/parse-document.js';
import { isSpecial, plainScalar } from '../../../lib/config/formats/yaml-scalars.js';
import { differsInSpring } from '../spring-scalars.js';

/**
 * The keys of a document, under any profile, that a Spring app reads differently from what was typed: `012345`, `1.10`,
 * `12:30`, `NO`, a key named `on`. It gives no values. A document that does not parse is an error, as at start.
 */
export async function keysSpringReadsDifferently(dataId: string, content: string, format: Format): Promise<string[]> {
  const keys = new Set<string>();
  const visit = (node: ConfigNode, key: string): void => {
    const isConvertedName = format === 'yaml' && isSpecial(node.name) && differsInSpring(plainScalar(node.name));
    if ((node.scalar && differsInSpring(node.scalar)) || isConvertedName) keys.add(key);
    const { isList } = node;
    for (const [name, child] of node.children ?? []) visit(child, joinKey(key, name, isList));
  };
  const parts = await parseParts(`The document ${dataId}`, content, format);
  // Spring takes a byte order mark for the start of the first key.
  if (format === 'properties' && /^\uFEFF[^\s#!]/.test(content)) {
    const [firstLine] = await parseParts(dataId, content.split(/[\r\n]/, 1)[0]!, format);
    firstLine?.forEachScalar((_, key) => keys.add(key));
  }
  for (const part of parts) visit(part, '');
  return [...keys];
}
