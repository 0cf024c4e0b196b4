// Where a document lives: `[namespace=ID/][group=NAME/]DATA_ID`. No valid name has an `=`, so nothing collides.
// This is stored user data: every later release must read each path that these functions have ever given.
import { unescape } from 'node:querystring';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { DEFAULT_GROUP, DEFAULT_NAMESPACE } from '../../../lib/transport/protocol/names.js';
import { isStorableName } from '../../memory/checks.js';
import { badRequest } from '../../memory/refusal.js';

const MAX_FILE_NAME_BYTES = 255;
const NAMESPACE_PREFIX = 'namespace=';
const GROUP_PREFIX = 'group=';

/** What editors, `sed -i`, `patch` and file managers leave next to a file. */
const LEFTOVER =
  /^[.#]|~|\.(sw[a-p]|swx|kate-swp|crswap|te?mp|vsctmp|bak|orig|rej)$|___jb_\w+___$|^(4913|Thumbs\.db|desktop\.ini)$/i;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;

export function isLeftover(fileName: string): boolean {
  return LEFTOVER.test(fileName);
}

function escape(character: string): string {
  return Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** The spellings of a name that every system takes, plainest first. Later ones escape more, to tell letter case apart. */
function* spellingsOf(prefix: string, name: string): Generator<string> {
  const escapesFirst = !prefix && (name.startsWith('.') || WINDOWS_DEVICE.test(name));
  const escapesLast = name.endsWith('.') || isLeftover((prefix + name).replace(/^\./, '%2E'));
  for (let count = Number(escapesFirst); count <= name.length; count++) {
    const spelling = name.replace(/./gsu, (character, index: number) =>
      index < count || character === ':' || !isStorableName(character) || (escapesLast && index === name.length - 1)
        ? escape(character)
        : character,
    );
    if (Buffer.byteLength(prefix + spelling) > MAX_FILE_NAME_BYTES) return;
    yield prefix + spelling;
  }
}

/**
 * The path for a new document. `existing` gives the real spelling of a path that exists in any letter case, for
 * `App.yaml` and `app.yaml` are one file on Windows and macOS.
 */
export function pathFor(key: DocumentKey, existing: (path: string) => string | undefined): string {
  const steps: [prefix: string, name: string][] = [['', key.dataId]];
  if (key.group !== DEFAULT_GROUP) steps.unshift([GROUP_PREFIX, key.group]);
  if (key.namespace !== DEFAULT_NAMESPACE) steps.unshift([NAMESPACE_PREFIX, key.namespace]);
  return steps.reduce((parent, [prefix, name]) => {
    for (const spelling of spellingsOf(prefix, name)) {
      const path = parent ? `${parent}/${spelling}` : spelling;
      if ((existing(path) ?? path) === path) return path;
    }
    throw badRequest(`A name is too long for a file name, which holds ${MAX_FILE_NAME_BYTES} bytes.`);
  }, '');
}

/** The namespace and group of a folder's files, if the folder is part of the layout. The root is the empty text. */
export function scopeOfFolder(path: string): Omit<DocumentKey, 'dataId'> | undefined {
  const match = /^(?:\/namespace=([^/]+))?(?:\/group=([^/]+))?$/i.exec(path && `/${path}`);
  if (!match) return undefined;
  const namespace = unescape(match[1] ?? DEFAULT_NAMESPACE);
  const group = unescape(match[2] ?? DEFAULT_GROUP);
  return isStorableName(namespace) && isStorableName(group) ? { namespace, group } : undefined;
}

export function dataIdOfFile(fileName: string): string | undefined {
  const dataId = unescape(fileName);
  return isStorableName(dataId) ? dataId : undefined;
}
