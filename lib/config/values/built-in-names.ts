import { arch, EOL, homedir, hostname, release, tmpdir, type, userInfo } from 'node:os';
import { delimiter, sep } from 'node:path';
import { getOrCreate } from '../../common/get-or-create.js';

/** Gives the value of a placeholder's name, or `undefined` if it has none in this app. */
export type BuiltInNames = Readonly<Record<string, () => string | undefined>>;

const JAVA_OS_NAMES: Record<string, string> = { Darwin: 'Mac OS X', Windows_NT: 'Windows' };
const JAVA_ARCH_NAMES: Record<string, string> = { x64: 'amd64', arm64: 'aarch64', ia32: 'x86' };

const locale = (): Intl.Locale => new Intl.Locale(Intl.DateTimeFormat().resolvedOptions().locale);

/** The JVM's standard properties that have a meaning in Node, and those that Spring adds about the process. */
const SYSTEM_NAMES: BuiltInNames = {
  'user.home': homedir,
  'user.dir': () => process.cwd(),
  'user.name': () => userInfo().username,
  'user.timezone': () => Intl.DateTimeFormat().resolvedOptions().timeZone,
  'user.language': () => locale().language,
  'user.country': () => locale().region,
  'java.io.tmpdir': tmpdir,
  'file.separator': () => sep,
  'path.separator': () => delimiter,
  'line.separator': () => EOL,
  'file.encoding': () => 'UTF-8',
  'os.name': () => JAVA_OS_NAMES[type()] ?? type(),
  'os.arch': () => JAVA_ARCH_NAMES[arch()] ?? arch(),
  'os.version': release,
  PID: () => String(process.pid),
  'spring.application.pid': () => String(process.pid),
  'spring.cloud.client.hostname': hostname,
};

/** Each name is worked out once, when it is first used. */
export function builtInLookup(fromOptions: BuiltInNames = {}): (name: string) => string | undefined {
  const sources = new Map(Object.entries({ ...SYSTEM_NAMES, ...fromOptions }));
  const known = new Map<string, string | undefined>();
  return (name) => {
    try {
      return sources.has(name) ? getOrCreate(known, name, sources.get(name)!) : undefined;
    } catch {
      // A container may run under a user id that has no name and no home folder.
      return undefined;
    }
  };
}
