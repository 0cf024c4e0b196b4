import type { Command } from 'commander';
import type { ClientParts } from '../../../lib/client/client-parts.js';
import { type Environment, mergeEnvironment } from '../../../lib/client/options/environment.js';
import type { NacosSettings } from '../../../lib/client/options/settings.js';
import { NO_LOG } from '../../../lib/common/log.js';
import { findFolder } from '../../../lib/common/storage/cache-folder.js';
import { DEFAULT_NAMESPACE } from '../../../lib/transport/protocol/names.js';
import { isNamespaceId } from '../../memory/checks.js';
import { withClient } from '../connect.js';
import { EXIT } from '../exit-codes.js';
import { type Flags, optionsOf, settingsOf, wholeNumber, withAppFlags, withConnectionFlags } from '../flags.js';
import type { Terminal } from '../terminal.js';
import { checkLogin, checkPermissions } from './access.js';
import { checkDocuments } from './documents.js';
import { type CheckName, type Finding, skip } from './finding.js';
import { checkAddress, checkCache, describeGrayIdentity } from './host.js';
import { checkNamespace } from './namespace.js';
import { checkPorts, checkServerList } from './ports.js';
import { takeReadings } from './readings.js';

interface AppSetup {
  readonly settings: NacosSettings;
  /** As it was typed. If that cannot be an id, the settings have the default in its place. */
  readonly namespace: string;
  readonly wantsDocuments: boolean;
}

const SERVER_CHECKS: readonly CheckName[] = ['login', 'namespace', 'permission', 'documents'];

export function addDoctorCommand(program: Command, terminal: Terminal): void {
  withAppFlags(withConnectionFlags(program.command('doctor')))
    .description('check that an app can reach and use Nacos; it changes nothing')
    .option('--no-documents', 'the app has no config in Nacos')
    .option('--register', 'the app registers itself (NACOS_REGISTER)')
    .option('--register-ip <address>', 'the address to register (NACOS_REGISTER_IP)')
    .option('--register-port <port>', 'the port to register (NACOS_REGISTER_PORT)', wholeNumber)
    .option('--register-interface <name>', 'take the address from this interface')
    .option('--register-subnet <cidr>', 'take an address in this range')
    .option('--cache-dir <path>', 'or false (NACOS_CACHE_DIR; default ~/nacos)')
    .option('--cache-name <name>', "the cluster's folder below it")
    .action(async (flags: Flags) => {
      const findings = await runChecks(setupOf(flags, terminal.io.env), terminal);
      const [failures, warnings] = ['fail', 'warn'].map(
        (kind) => findings.filter(({ status }) => status === kind).length,
      );
      terminal.result({ ok: failures === 0, checks: findings }, ['', `Failures: ${failures}. Warnings: ${warnings}.`]);
      if (failures !== 0) terminal.exitCode = EXIT.failed;
    });
}

function setupOf(flags: Flags, env: Environment): AppSetup {
  const { registerIp: ip, registerPort: port, registerInterface: networkInterface, registerSubnet: subnet } = flags;
  const register = { ip, port, networkInterface, subnet };
  const isAsked = flags.register === true || Object.values(register).some((value) => value !== undefined);
  const options = {
    ...optionsOf(flags),
    cacheDir: flags.cacheDir === 'false' ? false : flags.cacheDir,
    // The service name does not affect the address, and the app may set it in its code.
    naming: { group: flags.group, register: isAsked ? { ...register, serviceName: 'any' } : undefined },
  };
  const typed =
    (mergeEnvironment(options, env, false).options.namespace as string | undefined)?.trim() || DEFAULT_NAMESPACE;
  const namespace = isNamespaceId(typed) ? typed : DEFAULT_NAMESPACE;
  const settings = settingsOf({ ...options, namespace }, env);
  return {
    settings: { ...settings, cacheRoot: locateCache(settings), cacheRoute: undefined },
    namespace: typed,
    wantsDocuments: flags.documents !== false,
  };
}

/** The checks leave nothing behind, so they claim no folder. */
function locateCache({ cacheRoot, cacheRoute }: NacosSettings): string | undefined {
  try {
    return cacheRoot && cacheRoute ? findFolder(cacheRoot, cacheRoute) : cacheRoot;
  } catch {
    return cacheRoot;
  }
}

function runChecks(setup: AppSetup, terminal: Terminal): Promise<Finding[]> {
  const { signal } = terminal.io;
  return withClient(setup.settings, NO_LOG, signal, async ({ parts: client }) => {
    const findings: Finding[] = [];
    for await (const finding of allChecks(client, setup)) {
      // A check that fails because the command is stopping is no finding.
      signal.throwIfAborted();
      findings.push(finding);
      if (!terminal.json) terminal.lines(linesOf(finding));
    }
    return findings;
  });
}

async function* allChecks(client: ClientParts, setup: AppSetup): AsyncGenerator<Finding> {
  yield* serverChecks(client, setup);
  yield checkAddress(client);
  yield* describeGrayIdentity(client);
  yield* await checkCache(client);
}

async function* serverChecks(
  client: ClientParts,
  { settings, namespace, wantsDocuments }: AppSetup,
): AsyncGenerator<Finding> {
  const skipAll = (checks: readonly CheckName[], why: string): Finding[] => checks.map((check) => skip(check, why));
  const list = await checkServerList(client);
  yield list;
  if (list.status === 'fail') return yield* skipAll(['http', 'grpc', ...SERVER_CHECKS], 'needs the server list');
  const { findings, transport } = await checkPorts(client);
  yield* findings;
  if (!transport) return yield* skipAll(SERVER_CHECKS, 'needs a server that answers');

  const readings = await takeReadings(transport, settings);
  const login = await checkLogin(client, readings);
  yield login;
  if (login.status === 'fail') return yield* skipAll(SERVER_CHECKS.slice(1), 'needs the login');
  const hasDocuments = namespace === settings.namespace && readings.documents.some(({ stored }) => stored);
  const ofNamespace = await checkNamespace(transport, namespace, hasDocuments);
  yield ofNamespace;
  if (ofNamespace.status === 'fail') return yield* skipAll(SERVER_CHECKS.slice(2), "needs the namespace's id");
  yield* checkPermissions(settings, readings, wantsDocuments);
  if (wantsDocuments) yield* await checkDocuments(transport, settings, readings.documents);
  else yield skip('documents', '--no-documents');
}

function linesOf({ check, status, message, cure }: Finding): string[] {
  const head = `${(status === 'fail' ? 'FAIL' : status).padEnd(6)}${check.padEnd(12)}`;
  return [head + message, ...(cure ? [`${' '.repeat(head.length)}Cure: ${cure}`] : [])];
}
