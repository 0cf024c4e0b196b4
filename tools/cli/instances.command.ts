import { type Command, InvalidArgumentError, Option } from 'commander';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { quote } from '../../lib/common/log.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { authorityOf, type Instance, parseServiceId } from '../../lib/transport/protocol/instance.js';
import { connect, follow } from './connect.js';
import { addToList, type Flags, withConnectionFlags } from './flags.js';
import { table, type Terminal } from './terminal.js';
import { startWrite, withDryRun, type WriteFlags } from './write-guard.js';

interface InstanceFlags extends Flags {
  readonly cluster?: readonly string[];
  readonly all?: boolean;
}

interface EditFlags extends InstanceFlags, WriteFlags {
  readonly weight?: number;
  readonly offline?: boolean;
  readonly online?: boolean;
  readonly metadata?: Readonly<Record<string, string>>;
}

export function addInstancesCommand(program: Command, terminal: Terminal): void {
  const instances = withConnectionFlags(program.command('instances'))
    .description("list a service's instances, or the services")
    .argument('[service]', 'name, or group@@name')
    .option('-c, --cluster <list>', 'only those of these clusters', addToList)
    .option('-w, --watch', 'list them again after each change')
    .addOption(
      new Option('--all', 'those that are offline too; with no service, the services of all groups').conflicts('watch'),
    )
    .action((service: string | undefined, flags: InstanceFlags) => {
      if (service === undefined && (flags.watch || flags.cluster)) {
        throw new NacosError('INVALID_ARGUMENT', 'The flags --watch and --cluster need a service.');
      }
      return connect(terminal, flags, (client) => {
        if (service !== undefined) return listInstances(client, service, flags, terminal);
        return flags.all ? listAllServices(client, flags, terminal) : listServices(client, terminal);
      });
    });

  withDryRun(withConnectionFlags(instances.command('set')))
    .description("change an instance's weight or metadata, or take it offline")
    .argument('<service>', 'name, or group@@name')
    .argument('<address>', 'ip:port', parseAddress)
    .option('-c, --cluster <name>', 'only in this cluster', addToList)
    .option('--weight <number>', 'its share of the calls, from 0 to 10000', parseWeight)
    .addOption(new Option('--offline', 'it stays registered, and clients no longer see it').conflicts('online'))
    .option('--online', 'clients see it again')
    .option('--metadata <key=value>', 'add or replace an entry; repeatable', addEntry)
    // Commander gives a flag that both commands have to `instances`, wherever it stands.
    .action((service: string, address: Address, _flags: unknown, command: Command) => {
      const flags = command.optsWithGlobals<EditFlags>();
      return connect(terminal, flags, (client) => setInstance(client, service, address, flags, terminal));
    });
}

type Address = Pick<Instance, 'ip' | 'port'>;

function parseAddress(text: string): Address {
  const [, ip, port] = /^\s*(\[[^\]]+\]|[^\s:：]+)[:：](\d{1,5})\s*$/.exec(text) ?? [];
  if (!ip) throw new InvalidArgumentError('It must be ip:port, with an IPv6 address in brackets.');
  return { ip, port: Number(port) };
}

function parseWeight(text: string): number {
  if (!/^\s*(?:\d+\.?\d*|\.\d+)\s*$/.test(text)) throw new InvalidArgumentError('It must be a number, such as 0.5.');
  return Number(text);
}

function addEntry(text: string, before: Readonly<Record<string, string>> = {}): Record<string, string> {
  const [, key, value = ''] = /^\s*([^=]*[^\s=])\s*=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError('It must be key=value.');
  return { ...before, [key]: value };
}

async function setInstance(
  client: NacosClient,
  id: string,
  address: Address,
  flags: EditFlags,
  terminal: Terminal,
): Promise<void> {
  const { weight, metadata, cluster = [], dryRun } = flags;
  const enabled = flags.offline ? false : flags.online;
  if ((weight ?? enabled ?? metadata) === undefined) {
    throw new NacosError('INVALID_ARGUMENT', 'Give --weight, --offline, --online or --metadata.');
  }
  if (cluster.length > 1) throw new NacosError('INVALID_ARGUMENT', 'Give one cluster, or none for all.');
  const { namespace, group: defaultGroup } = client.parts.settings.naming;
  const { name: service, group } = parseServiceId(id, defaultGroup);
  const report = startWrite(client, terminal, flags, namespace);
  const instances = await client.admin.editInstance(id, {
    ...address,
    clusterName: cluster[0],
    weight,
    enabled,
    metadata,
    dryRun,
  });
  report({ namespace, group, service, instances }, tableOf(instances, true));
}

async function listAllServices(client: NacosClient, { group }: InstanceFlags, terminal: Terminal): Promise<void> {
  const { namespace } = client.parts.settings.naming;
  const services = await client.admin.listServices({ group });
  if (services.length === 0) terminal.hint(`No service in namespace ${namespace}.`);
  const rows = services.map((one) => [one.group, one.name, String(one.instanceCount), String(one.healthyCount)]);
  terminal.result(
    { namespace, services },
    rows.length > 0 ? table([['GROUP', 'SERVICE', 'INSTANCES', 'HEALTHY'], ...rows]) : [],
  );
}

async function listServices(client: NacosClient, terminal: Terminal): Promise<void> {
  const { namespace, group } = client.parts.settings.naming;
  const services = await client.naming.getServices();
  if (services.length === 0) terminal.hint(`No service in group ${group}, namespace ${namespace}.`);
  terminal.result({ namespace, group, services }, services);
}

async function listInstances(client: NacosClient, id: string, flags: InstanceFlags, terminal: Terminal): Promise<void> {
  const { naming } = client;
  const { namespace } = client.parts.settings.naming;
  const { name: service, group } = parseServiceId(id, client.parts.settings.naming.group);
  const filter = { clusters: flags.cluster };
  // A watch makes this read too. Without it, a wrong address or a rejection would look like an outage.
  const now = flags.all
    ? (await client.admin.listInstances(id)).filter(({ clusterName }) => flags.cluster?.includes(clusterName) ?? true)
    : await naming.getAllInstances(id, { ...filter, subscribe: false });
  if (flags.watch) {
    return follow(terminal, naming.watch(id, filter), (instances) => {
      const at = new Date().toISOString();
      const lines = [`${at} ${service} has ${instances.length}`, ...tableOf(instances), ''];
      terminal.result({ namespace, group, service, at, instances }, lines);
    });
  }
  if (now.length === 0) {
    const where = `group ${group}, namespace ${namespace}${flags.cluster ? `, cluster ${flags.cluster.join(' or ')}` : ''}`;
    throw new NacosError(
      'NO_INSTANCE',
      `The service ${quote(service)} has no ${flags.all ? '' : 'enabled '}instance in ${where}.`,
    );
  }
  terminal.result({ namespace, group, service, instances: now }, tableOf(now, flags.all));
}

function tableOf(instances: readonly Instance[], showsOnline = false): string[] {
  if (instances.length === 0) return [];
  const rows = instances.map((instance) => [
    authorityOf(instance),
    instance.healthy ? 'yes' : 'NO',
    ...(showsOnline ? [instance.enabled ? 'yes' : 'NO'] : []),
    String(instance.weight),
    instance.clusterName,
    instance.ephemeral ? 'ephemeral' : 'persistent',
    JSON.stringify(instance.metadata),
  ]);
  return table([
    ['ADDRESS', 'HEALTHY', ...(showsOnline ? ['ONLINE'] : []), 'WEIGHT', 'CLUSTER', 'KIND', 'METADATA'],
    ...rows,
  ]);
}
