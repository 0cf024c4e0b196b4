import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { hasCode, messageOf, NacosError } from '../../lib/common/nacos.error.js';
import type { Environment } from '../../lib/client/options/environment.js';
import { type NacosSettings, resolveSettings } from '../../lib/client/options/settings.js';

/** Most flags have the name of an option of the module, and are passed to it unchanged. */
export interface Flags {
  readonly group?: string;
  readonly timeout?: number;
  readonly tls?: boolean;
  readonly tlsCa?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly import?: readonly string[];
  readonly fileExtension?: string;
  readonly cacheDir?: string;
  readonly [name: string]: unknown;
}

const CONNECTION_FLAGS = {
  '-s, --server-addr <list>': 'the nodes, as host:port (NACOS_SERVER_ADDR; default 127.0.0.1:8848)',
  '--endpoint <url>': 'an address server that lists the nodes (NACOS_ENDPOINT)',
  '--cluster-conf <file>': 'a file that lists the nodes',
  '-n, --namespace <id>': "a namespace's id, not its display name (NACOS_NAMESPACE)",
  '-g, --group <name>': 'default DEFAULT_GROUP',
  '--transport <name>': 'grpc or http (NACOS_TRANSPORT; default grpc)',
  '--context-path <path>': 'default /nacos',
  '--username <name>': '(NACOS_USERNAME)',
  '--password <text>': 'other users can see a command line: prefer NACOS_PASSWORD',
  '--access-key <key>': '(NACOS_ACCESS_KEY)',
  '--secret-key <key>': 'other users can see a command line: prefer NACOS_SECRET_KEY',
  '--tls': 'use TLS on both ports',
  '--tls-ca <file>': "the CA to trust in place of the system's",
  '--tls-cert <file>': 'our certificate, for mutual TLS',
  '--tls-key <file>': "that certificate's key",
};

/** A blank context path is the root, and blank credentials are none. */
const MAY_BE_BLANK = /^--(?:context-path|username|password|access-key|secret-key|tls$)/;

const SAME_NAME = [
  'serverAddr',
  'endpoint',
  'clusterConf',
  'namespace',
  'transport',
  'contextPath',
  'grpcPort',
  'username',
  'password',
  'accessKey',
  'secretKey',
  'appName',
  'profiles',
  'cacheName',
];

/** The flags whose option has another name. */
const FLAG_OF_OPTION = new Map([
  ['config.imports', 'import'],
  ['config.fileExtension', 'fileExtension'],
  ['config.group', 'group'],
  ['naming.group', 'group'],
  ['naming.register.ip', 'registerIp'],
  ['naming.register.port', 'registerPort'],
  ['naming.register.networkInterface', 'registerInterface'],
  ['naming.register.subnet', 'registerSubnet'],
  ['tls.ca', 'tlsCa'],
  ['tls.cert', 'tlsCert'],
  ['tls.key', 'tlsKey'],
  ['requestTimeoutMs', 'timeout'],
  ['startupTimeoutMs', 'timeout'],
]);

export function wholeNumber(text: string): number {
  if (!/^\s*\d{1,10}\s*$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

/** For a flag that may be repeated, or take a list. */
export function addToList(text: string, before: readonly string[] = []): string[] {
  const items = text.split(/[\s,;，；]+/).filter(Boolean);
  notBlank(items.join(''));
  return [...before, ...items];
}

/** A blank value comes from a variable that is not set, as in `-n "$NAMESPACE"`. The default is not what was meant. */
export function notBlank(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It must not be blank.');
  return text;
}

export function withConnectionFlags(command: Command): Command {
  const options = [
    ...Object.entries(CONNECTION_FLAGS).map(([flags, description]) =>
      MAY_BE_BLANK.test(flags) ? new Option(flags, description) : new Option(flags, description).argParser(notBlank),
    ),
    new Option('--grpc-port <port>', 'default: 1000 above the HTTP port').argParser(wholeNumber),
    new Option('--timeout <ms>', 'for each request (default 3000)').argParser(wholeNumber),
  ];
  for (const option of options) command.addOption(option.helpGroup('Connection:'));
  return command;
}

export function withAppFlags(command: Command, profilesHelp = 'the active profiles, lowest first'): Command {
  return command
    .option('-a, --app-name <name>', "names the app's documents (NACOS_APP_NAME)", notBlank)
    .option('-p, --profiles <list>', `${profilesHelp} (NACOS_PROFILES)`, notBlank)
    .option(
      '-i, --import <dataId>',
      'a document of config.imports, as [optional:][GROUP/]dataId; repeatable',
      addToList,
    )
    .option('--file-extension <ext>', "of the app's documents (default yaml)", notBlank);
}

/** The module's options that the flags stand for. */
export function optionsOf(flags: Flags): Record<string, unknown> {
  const { group, timeout, fileExtension, tlsCa, tlsCert, tlsKey } = flags;
  const hasPem = [tlsCa, tlsCert, tlsKey].some((path) => path !== undefined);
  return {
    ...Object.fromEntries(SAME_NAME.map((name) => [name, flags[name]])),
    tls: hasPem ? { ca: readPem(tlsCa), cert: readPem(tlsCert), key: readPem(tlsKey) } : flags.tls,
    requestTimeoutMs: timeout,
    startupTimeoutMs: timeout,
    config: { group, fileExtension, imports: flags.import?.map(toImport), acknowledge: false },
    // Set, so that an app's variables, such as NACOS_REGISTER, cannot fail a command that has no use for them.
    // An operator wants the server's list of instances, with none kept from before a reconnection.
    naming: { group, register: false, reconnectGraceMs: 0 },
    cacheDir: false,
  };
}

export function settingsOf(options: Record<string, unknown>, env: Environment): NacosSettings {
  try {
    // The command has no work without a server, so NACOS_ENABLED does not apply to it.
    return resolveSettings(options, { ...env, NACOS_ENABLED: undefined, NODE_ENV: undefined });
  } catch (error) {
    throw hasCode(error, 'INVALID_OPTIONS') ? new NacosError(error.code, withFlagNames(error.message)) : error;
  }
}

/** Turns "option config.fileExtension" in a message into "flag --file-extension". */
export function withFlagNames(message: string): string {
  return message.replace(
    /\b(?:EmbeddedNacos )?option ([a-z]\w*(?:\.\w+)*)(?:\[\d+\][.\w]*\b|\[\d+\])?/g,
    (_all, path: string) => {
      return `flag --${(FLAG_OF_OPTION.get(path) ?? path).replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    },
  );
}

function toImport(text: string): object {
  const [, optional, group, dataId] = /^(optional:)?(?:([^/]*)\/)?(.*)$/is.exec(text)!;
  return { dataId, group, optional: optional !== undefined };
}

function readPem(path: string | undefined): string | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path, 'utf8');
  } catch (error) {
    throw new NacosError('INVALID_OPTIONS', `Cannot read a TLS file: ${messageOf(error)}.`);
  }
}
