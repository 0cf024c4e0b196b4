import type { Command } from 'commander';
import type { NacosClient } from '../client/nacos-client.js';
import { quote } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';
import { authorityOf, type Instance, parseServiceId } from '../protocol/instance.js';
import { connect, follow } from './connect.js';
import { addToList, type Flags, withConnectionFlags } from './flags.js';
import { table, type Terminal } from './terminal.js';

interface InstanceFlags extends Flags {
  readonly cluster?: readonly string[];
}

export function addInstancesCommand(program: Command, terminal: Terminal): void {
  withConnectionFlags(program.command('instances'))
    .description("list a service's instances, or the services")
    .argument('[service]', 'name, or group@@name')
    .option('-c, --cluster <list>', 'only those of these clusters', addToList)
    .option('-w, --watch', 'list them again after each change')
    .action((service: string | undefined, flags: InstanceFlags) => {
      if (service === undefined && (flags.watch || flags.cluster)) {
        throw new NacosError('INVALID_ARGUMENT', 'The flags --watch and --cluster need a service.');
      }
      return connect(terminal, flags, (client) =>
        service === undefined ? listServices(client, terminal) : listInstances(client, service, flags, terminal),
      );
    });
}

async function listServices(client: NacosClient, terminal: Terminal): Promise<void> {
  const { namespace, group } = client.parts.settings.naming;
  const services = await client.naming.getServices();
  if (services.length === 0 && !terminal.json) terminal.note(`No service in group ${group}, namespace ${namespace}.`);
  terminal.result({ namespace, group, services }, services);
}

async function listInstances(client: NacosClient, id: string, flags: InstanceFlags, terminal: Terminal): Promise<void> {
  const { naming } = client;
  const { namespace } = client.parts.settings.naming;
  const { name: service, group } = parseServiceId(id, client.parts.settings.naming.group);
  const filter = { clusters: flags.cluster };
  // For a watch too, which would wait out a wrong address or a refusal.
  const now = await naming.getAllInstances(id, filter);
  if (flags.watch) {
    return follow(terminal, naming.watch(id, filter), (instances) => {
      const at = new Date().toISOString();
      const lines = [`${at} ${service} has ${instances.length}`, ...tableOf(instances), ''];
      terminal.result({ namespace, group, service, at, instances }, lines);
    });
  }
  if (now.length === 0) {
    const where = `group ${group}, namespace ${namespace}${flags.cluster ? `, cluster ${flags.cluster.join(' or ')}` : ''}`;
    throw new NacosError('NO_INSTANCE', `The service ${quote(service)} has no enabled instance in ${where}.`);
  }
  terminal.result({ namespace, group, service, instances: now }, tableOf(now));
}

function tableOf(instances: readonly Instance[]): string[] {
  if (instances.length === 0) return [];
  const rows = instances.map((instance) => [
    authorityOf(instance),
    instance.healthy ? 'yes' : 'NO',
    String(instance.weight),
    instance.clusterName,
    instance.ephemeral ? 'ephemeral' : 'persistent',
    JSON.stringify(instance.metadata),
  ]);
  return table([['ADDRESS', 'HEALTHY', 'WEIGHT', 'CLUSTER', 'KIND', 'METADATA'], ...rows]);
}
