import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { hideFields } from '../../common/hide-fields.js';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { absolutePath, checkInput } from '../../common/option-schemas.js';
import { safeName } from '../../common/storage/safe-name.js';
import type { BuiltInNames } from '../../config/values/built-in-names.js';
import { buildStatusPath, type ReplicaSettings } from '../../coordination/replicas/replicas.options.js';
import { fixedServicesOf } from '../../discovery/fixed-services.js';
import type { NamingSettings } from '../../discovery/naming.options.js';
import { type AddressOptions, chooseAddress, ipProblem } from '../../registration/choose-address.js';
import { type RegistrationSettings, resolveRegistration } from '../../registration/registration.options.js';
import { buildGrpcTarget, type ConnectionSettings, nodeTlsOptions } from '../../transport/connection.settings.js';
import type { GrayIdentity } from '../../transport/protocol/gray.js';
import { hostOf } from '../../transport/protocol/instance.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import { addressOf, DEFAULT_PORT, type Server } from '../../transport/server-list/server.js';
import { WITHOUT_CONNECTION } from '../../transport/connection.options.js';
import { type Environment, mergeEnvironment } from './environment.js';
import { type CheckedOptions, optionsSchema } from './nacos.options.js';
import { buildSpringNames } from './spring-names.js';

type AddressServer = NonNullable<CheckedOptions['endpoint']>;

type ServerListSettings =
  | { readonly kind: 'fixed'; readonly servers: readonly Server[] }
  | { readonly kind: 'endpoint'; readonly url: string }
  | { readonly kind: 'file'; readonly path: string };

/** The options of one module: checked, and with the variables and defaults filled in. */
export interface NacosSettings extends Readonly<
  Pick<CheckedOptions, 'enabled' | 'appName' | 'profiles' | 'namespace' | 'config'>
> {
  /** Of a `@LeaderOnly` that gives none. */
  readonly electionName?: string;
  readonly startupTimeoutMs: number;
  readonly serverList: ServerListSettings;
  readonly connection: ConnectionSettings;
  /** The folder of this cluster. `undefined` when saving is off. */
  readonly cacheRoot?: string;
  /** Tells this cluster from others at the same addresses. Missing where the user has named the folder. */
  readonly cacheRoute?: string;
  readonly intervals: Readonly<CheckedOptions['intervals'] & { refreshMs: number }>;
  readonly replicas?: ReplicaSettings;
  readonly naming: Readonly<CheckedOptions['naming'] & NamingSettings>;
  readonly registration: RegistrationSettings;
  readonly builtInNames: BuiltInNames;
}

const REFRESH_MS = 30_000;
const FILE_REFRESH_MS = 5000;
const STARTUP_TIMEOUT_MS = 10_000;
/** Past the default `requestTimeoutMs`, so that the error has the cause, and within the 5 s of a Jest hook. */
const TEST_STARTUP_TIMEOUT_MS = 3200;
const DEFAULT_SERVER: Server = Object.freeze({ host: '127.0.0.1', port: DEFAULT_PORT });

export function resolveSettings(given: unknown, env: Environment, name?: string): NacosSettings {
  if (typeof given !== 'object' || given === null) throw invalid('The options must be an object.');
  const { options: merged, variables } = mergeEnvironment({ ...given }, env, name !== undefined);
  const nameSource = (path: string): string => {
    const variable = variables.get(path) ?? variables.get(path.replace(/\[.*/, ''));
    return variable ? `the variable ${variable}` : `the option ${path}`;
  };
  const inEffect = merged.enabled === false ? { ...merged, ...WITHOUT_CONNECTION } : merged;
  const startSentence = (path: string): string => nameSource(path).replace('the', 'The');
  const options = checkInput(optionsSchema, inEffect, startSentence, 'INVALID_OPTIONS');
  checkCombinations(options, nameSource);

  const { enabled, appName, profiles, namespace, config, intervals, cacheDir = '~/nacos', cacheName } = options;
  const serverList = chooseServerList(options);
  const {
    failoverMs,
    backupMs,
    workersMs,
    refreshMs = serverList.kind === 'file' ? FILE_REFRESH_MS : REFRESH_MS,
  } = intervals;
  const fixedServices = fixedServicesOf(options.naming.services, options.naming);
  const namingNamespace = options.naming.namespace ?? namespace;
  const naming = { ...options.naming, namespace: namingNamespace, fixedServices, failoverMs, backupMs };
  const registration = resolveRegistration(enabled ? naming : { ...naming, register: false }, appName, workersMs);
  const fixedServers = serverList.kind === 'fixed' ? serverList.servers : [];
  const connection = buildConnection(options, naming.namespace, findGrayIdentity(options, env, fixedServers));
  checkConnection(connection, fixedServers);
  // A test that names no server has most likely forgotten Nacos, and should hear so before its runner gives up.
  const failsEarly = connection.usesDefaultAddress && env.NODE_ENV === 'test';
  return {
    enabled,
    appName,
    electionName: appName,
    profiles,
    namespace,
    startupTimeoutMs: options.startupTimeoutMs ?? (failsEarly ? TEST_STARTUP_TIMEOUT_MS : STARTUP_TIMEOUT_MS),
    serverList,
    connection,
    cacheRoot: cacheDir ? join(absolutePath(cacheDir), cacheName ?? safeName(identifyCluster(serverList))) : undefined,
    cacheRoute: enabled && !cacheName ? describeRoute(fixedServers, connection) : undefined,
    intervals: { ...intervals, refreshMs },
    config,
    replicas: resolveReplicas(options, name),
    naming,
    registration,
    builtInNames: buildSpringNames(options, fixedServers, registration),
  };
}

function invalid(message: string): NacosError {
  return new NacosError('INVALID_OPTIONS', message);
}

function checkCombinations(options: CheckedOptions, nameSource: (path: string) => string): void {
  const given = (...names: (keyof CheckedOptions)[]): string[] => names.filter((each) => options[each]).map(nameSource);
  const addresses = given('serverAddr', 'endpoint', 'clusterConf');
  if (addresses.length > 1) throw invalid(`Set only one of ${addresses.join(' and ')}.`);
  for (const pair of [['username', 'password'] as const, ['accessKey', 'secretKey'] as const]) {
    const [one, other] = given(...pair);
    if (one && !other) throw invalid(`Set ${pair.join(' and ')} together: only ${one} has a value.`);
    if (one && options.credentials) throw invalid(`Set only one of the option credentials and ${one}.`);
  }
}

function checkConnection(connection: ConnectionSettings, servers: readonly Server[]): void {
  for (const server of connection.transport === 'grpc' ? servers : []) {
    const { port } = buildGrpcTarget(server, connection);
    if (port < 1 || port > 65_535)
      throw invalid(`The gRPC port of ${addressOf(server)} would be ${port}. Set grpcPort.`);
  }
  if (connection.transport === 'http' && /[^!-~]/.test(connection.gray?.tag ?? '')) {
    throw invalid('Over HTTP the tag goes in a header, so the option tag or NACOS_TAG must be ASCII text.');
  }
  try {
    if (connection.tls?.key) createSecureContext(nodeTlsOptions(connection.tls));
  } catch (error) {
    throw invalid(`The option tls has a cert, key and passphrase that do not fit: ${messageOf(error)}.`);
  }
}

function chooseServerList(options: CheckedOptions): ServerListSettings {
  const { serverAddr, endpoint, clusterConf } = options;
  if (endpoint) return { kind: 'endpoint', url: buildListUrl(endpoint, options) };
  if (clusterConf) return { kind: 'file', path: absolutePath(clusterConf) };
  return { kind: 'fixed', servers: serverAddr ?? [DEFAULT_SERVER] };
}

/** The URL of the list, as the Java client builds it. */
function buildListUrl({ server, query }: AddressServer, { contextPath, namespace }: CheckedOptions): string {
  const params = new URLSearchParams(query);
  if (namespace !== DEFAULT_NAMESPACE && !params.has('namespace')) params.set('namespace', namespace);
  const path = server.contextPath ?? `${contextPath}/serverlist`;
  return `${server.secure ? 'https' : 'http'}://${addressOf(server)}${path}${params.size > 0 ? `?${params.toString()}` : ''}`;
}

function buildConnection(options: CheckedOptions, namingNamespace: string, gray: GrayIdentity): ConnectionSettings {
  const { transport, appName, contextPath, grpcPort, grpcPortOffset, signatureRegionId, requestTimeoutMs } = options;
  const { username, password, accessKey, secretKey, tls } = options;
  const connection: ConnectionSettings = {
    transport,
    appName,
    gray,
    namingNamespace,
    contextPath,
    grpcPort,
    grpcPortOffset,
    signatureRegionId,
    requestTimeoutMs,
    intervals: options.intervals,
    tls: tls === true ? {} : tls || undefined,
    credentials: options.credentials ?? { username, password, accessKey, secretKey },
    usesDefaultAddress: !(options.serverAddr ?? options.endpoint ?? options.clusterConf),
  };
  // People log whole providers, and every provider leads here.
  return hideFields(connection, ['credentials', 'tls']);
}

function resolveReplicas(options: CheckedOptions, name?: string): ReplicaSettings | undefined {
  const { enabled, replicas, intervals, requestTimeoutMs } = options;
  // With Nacos off, a service lists no members, so this process is alone.
  if (!replicas || (!enabled && 'service' in replicas.members)) return undefined;
  // With less, one lost report would move the keys.
  const shortestMs = 3 * intervals.reportMs;
  const { members, expiryMs = shortestMs } = replicas;
  if (expiryMs < shortestMs) {
    throw invalid(`The option replicas.expiryMs must be at least ${shortestMs}: three times intervals.reportMs.`);
  }
  const timeoutMs = Math.min(requestTimeoutMs, expiryMs);
  const refreshMs = 'confFile' in members ? (intervals.refreshMs ?? FILE_REFRESH_MS) : undefined;
  const settings = { ...replicas, expiryMs, timeoutMs, refreshMs, statusPath: buildStatusPath(name) };
  return hideFields(settings, ['secret', 'tls']);
}

/** The same for the same cluster, in whatever order its nodes are listed. */
function identifyCluster(list: ServerListSettings): string {
  if (list.kind === 'endpoint') return list.url.replace(/^https?:\/\//, '');
  if (list.kind === 'file') return list.path;
  return list.servers
    .map((server) => addressOf(server) + (server.contextPath === '/nacos' ? '' : (server.contextPath ?? '')))
    .sort()
    .join(',');
}

function describeRoute(servers: readonly Server[], connection: ConnectionSettings): string {
  const describe = (server: Server): string =>
    `${buildGrpcTarget(server, connection).port}${server.contextPath ?? connection.contextPath}`;
  return (servers.length > 0 ? servers : [DEFAULT_SERVER]).map(describe).sort().join(',');
}

/** Operators pick a beta's addresses from the list of instances, so `clientIp` follows the address to register. */
function findGrayIdentity(given: CheckedOptions, env: Environment, servers: readonly Server[]): GrayIdentity {
  const register: AddressOptions = typeof given.naming.register === 'object' ? given.naming.register : {};
  let ip = given.clientIp ?? ((register.networkInterface ?? register.subnet) ? findAddress(register) : register.ip);
  // The variable describes the host, so it also counts for a further module and for the command, which do not register.
  const hostIp = env.NACOS_REGISTER_IP?.trim();
  if (hostIp && ipProblem(hostIp) === undefined) ip ??= hostIp;
  // An acknowledgement tells which address a beta must list, so that cannot be left to the server.
  const nacosHosts = servers.map(({ host }) => host);
  if (given.config.acknowledge) ip ??= findAddress({}, nacosHosts) ?? '127.0.0.1';
  return { clientIp: ip && hostOf({ ip }), tag: given.tag, labels: given.labels };
}

function findAddress(register: AddressOptions, nacosHosts?: string[]): string | undefined {
  try {
    return chooseAddress(register, { nacosHosts }).ip;
  } catch {
    // The registration reports that there is no such address.
    return undefined;
  }
}
